//! Adds a token to the KV cache.

use tile_dsl::{Float, In, Length, Out, kernel};

/// Stores each sequence's `row` at index `length` of its `cache`, if there is room.
#[kernel(types(f16, bf16), gpu(C = 1024, warps = (1, 4)), cpu(C = 1024))]
pub fn append<T: Float>(cache: Out<T, (B, S, C)>, row: In<T, (B, C)>, length: Length<S, B>) {
    cache.at(S.end()).store(row.load());
}
