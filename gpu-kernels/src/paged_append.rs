//! Adds a step's tokens to a KV cache that lies in pages.

use crate::rope::turned;
use tile_dsl::{Float, In, Scatter, kernel};

/// Takes each token's `heads` in each of `L` layers: queries, then keys from `first_key`, then values from
/// `first_value`. Head `first_key + h` goes to row `h * capacity + slot` of `cache`, unless the slot is outside
/// `0..capacity`, and the queries go to `queries`. A head is at most 128 wide.
///
/// With `cos` and `sin` from [`angles`](crate::engine::angles), queries and keys are turned first.
#[kernel(
    types(f16, bf16),
    gpu(Head = 32, D <= 64, warps = (2, 1)),
    gpu(Head = 16, D <= 128, warps = (2, 1)),
    cpu(Head = 16, D <= [64, 128]),
)]
pub fn paged_append<T: Float>(
    cache: Scatter<T, (L, S, D)>,
    queries: Option<Scatter<T, (L, Row, Q, D)>>,
    heads: In<T, (L, Row, Head, D)>,
    first_key: i32,
    first_value: i32,
    slots: In<i32, Row>,
    capacity: i32,
    cos: Option<In<f32, (Row, D)>>,
    sin: Option<In<f32, (Row, D)>>,
) {
    let (heads, slot, head) = (heads.load(), slots.load(), Head.index());
    let angle = cos.zip(sin).map(|(cos, sin)| (cos.load(), sin.load()));
    let heads = head.lt(first_value).select(turned(heads, angle), heads);
    let is_cached = head.ge(first_key) & slot.ge(0) & slot.lt(capacity);
    cache.store_at(is_cached.select((head - first_key) * capacity + slot, -1), heads, (Head, D));
    if let Some(queries) = queries {
        queries.store_at(head.lt(first_key).select(head, -1), heads, (Head, D));
    }
}
