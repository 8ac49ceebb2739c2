//! Causal flash attention: `softmax(q kᵀ scale) v`, a tile of keys at a time, so the scores never reach memory.

use tile_dsl::{Float, In, OnlineSoftmax, Origin, Out, kernel, matmul_chain};

/// Query `i` attends to keys `0..=past + i`, so new queries can go on top of a cache. Keys after the last query may
/// hold anything, and a query that sees no key gives zeros. `scale` must be positive, and a head at most 128 wide.
/// The `G` heads of a group of queries share their keys and values.
#[kernel(
    gpu(Q = 64, S = 128, D <= 64, occupancy = 2, max_blocks = 264),
    gpu(Q = 64, S = 64, D <= 64, occupancy = 3),
    gpu(Q = 128, S = 128, D <= 128),
    sm_80(Q = 64, S = 128, D <= 64, stages = 2, occupancy = 3),
    sm_80(Q = 64, S = 64, D <= 128, stages = 2),
    cpu(Q = 64, S = 64, D <= [64, 128]),
)]
pub fn attention<T: Float>(
    out: Out<T, (G, B, H, Q, D)>,
    q: In<T, (G, B, H, Q, D)>,
    k: In<T, (B, H, S, D)>,
    v: In<T, (B, H, S, D)>,
    past: Option<Origin<Q, B>>,
    scale: f32,
) {
    let mut softmax = OnlineSoftmax::new(scale);
    let sum = matmul_chain(S.tiles().through(Q.last()), q, k.t(), v, |scores, s| {
        softmax.push(scores.mask(s.up_to(Q), f32::NEG_INFINITY), s)
    });
    out.store(softmax.normalise(sum));
}
