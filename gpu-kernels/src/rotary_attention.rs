//! Grouped-query attention with rotary positions, for one new token.

use crate::lone_query::LoneQuery;
use crate::rope::rotate;
use tile_dsl::{Float, In, Length, Out, kernel};

/// Turns `q` and `k` to position `length` as [`rotary`](crate::rotary()) does, and attends over the first `length`
/// cached keys and `k`. The cache may hold anything past `length`. `scale` must be positive, and a head at most 128
/// wide.
///
/// The `G` queries of a group share a head of the cache, so no block owns it: [`rotary_append`](crate::rotary_append)
/// adds the token, for all layers at once.
#[kernel(
    types(f16, bf16),
    gpu(S = 256, D <= 64, warps = (16, 1), prefetch = [keys, values], max_blocks = 132),
    gpu(S = 64, D <= 64, warps = (4, 1)),
    // With no stated occupancy, ptxas spills some of the strided variant's registers to fit a second block.
    gpu(S = 64, D <= 128, warps = (8, 1), occupancy = 1),
    cpu(S = 32, D <= [64, 128]),
)]
pub fn rotary_attention<T: Float>(
    out: Out<T, (G, B, H, D)>,
    keys: In<T, (B, H, S, D)>,
    values: In<T, (B, H, S, D)>,
    q: In<T, (G, B, H, D)>,
    k: In<T, (B, H, D)>,
    v: In<T, (B, H, D)>,
    cos: In<f32, (S, D)>,
    sin: In<f32, (S, D)>,
    length: Length<S, B>,
    scale: f32,
) {
    let (cos, sin, k, v) = (cos.at(S.end()).load(), sin.at(S.end()).load(), k.load(), v.load());
    let (q, mut attention) = (rotate(q.load(), cos, sin), LoneQuery::new(D, scale));
    for s in S.tiles() {
        attention.push(q, keys.at(s).load(), values.at(s).load(), s);
    }
    out.store(attention.finish(q, rotate(k, cos, sin), v));
}
