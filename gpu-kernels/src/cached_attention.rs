//! Attention for one new token: it reads the KV cache once, and appends to it.

use crate::lone_query::LoneQuery;
use tile_dsl::{Float, In, InOut, Length, Out, kernel};

/// Attends with `q` over the first `length` cached keys and the new `k`, then stores `k` and `v` at index `length`, if
/// the cache has room. The cache may hold anything past `length`. `scale` must be positive, and a head at most 128
/// wide.
#[kernel(
    types(f16, bf16),
    gpu(S = 288, D <= 64, warps = (12, 1), prefetch = [keys, values], max_blocks = 132),
    gpu(S = 64, D <= 64, warps = (4, 1)),
    gpu(S = 64, D <= 128, warps = (8, 1)),
    cpu(S = 32, D <= [64, 128]),
)]
pub fn cached_attention<T: Float>(
    out: Out<T, (B, H, D)>,
    keys: InOut<T, (B, H, S, D)>,
    values: InOut<T, (B, H, S, D)>,
    q: In<T, (B, H, D)>,
    k: In<T, (B, H, D)>,
    v: In<T, (B, H, D)>,
    length: Length<S, B>,
    scale: f32,
) {
    let (query, k, v) = (q.load(), k.load(), v.load());
    let mut attention = LoneQuery::new(D, scale);
    for s in S.tiles() {
        // Loading `q` again here lets the first keys set out before it has arrived.
        let (keys, values, q) = (keys.at(s).load(), values.at(s).load(), q.load());
        attention.push(q, keys, values, s);
    }
    out.store(attention.finish(query, k, v));
    keys.at(S.end()).store(k);
    values.at(S.end()).store(v);
}
