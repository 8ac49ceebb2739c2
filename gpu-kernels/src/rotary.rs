//! Rotary positions from tables, which give each position's cosines and sines for every column. A pair's first column
//! has its angle negated.

use crate::rope::rotate;
use tile_dsl::{Float, In, InOut, Length, Out, kernel};

/// Turns each pair of adjacent columns `(a, b)` into `(a cos + b sin, b cos + a sin)`, each with its own column's
/// `cos` and `sin`. That is a rotation if the two have opposite angles. A head's width must be even.
#[kernel(types(f16, bf16), tile(Row = 16, D = 64))]
pub fn rotary<T: Float>(x: InOut<T, (B, H, Row, D)>, cos: In<f32, (Row, D)>, sin: In<f32, (Row, D)>) {
    let rotated = rotate(x.load(), cos.load(), sin.load());
    x.store(rotated);
}

/// Stores `k`, turned as by [`rotary`], and `v` at index `length` of every layer's cache, if the caches have room.
#[kernel(types(f16, bf16), tile(D = 128))]
pub fn rotary_append<T: Float>(
    keys: Out<T, (L, B, H, S, D)>,
    values: Out<T, (L, B, H, S, D)>,
    k: In<T, (L, B, H, D)>,
    v: In<T, (L, B, H, D)>,
    cos: In<f32, (S, D)>,
    sin: In<f32, (S, D)>,
    length: Length<S, B>,
) {
    let (k, v) = (rotate(k.load(), cos.at(S.end()).load(), sin.at(S.end()).load()), v.load());
    keys.at(S.end()).store(k);
    values.at(S.end()).store(v);
}
