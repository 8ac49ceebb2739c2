//! Causal flash attention: `softmax(q kᵀ scale) v`, a tile of keys at a time, so the scores never reach memory.

use crate::online_softmax::OnlineSoftmax;
use tile_dsl::{Float, In, Origin, Out, Tile, kernel, matmul, mma};

/// Query `i` attends to keys `0..=past + i`, so new queries can go on top of a cache. Keys after the last query may hold
/// anything, and a query that sees no key gives zeros. `scale` must be positive, and a head at most 128 wide.
#[kernel(
    gpu(Q = 128, S = 128, D <= [64, 128]),
    gpu(Q = 192, S = 128, D <= 64),
    gpu(Q = 128, S = 64, D <= 64, occupancy = 2),
    gpu(Q = 64, S = 128, D <= 64, occupancy = 2),
    gpu(Q = 64, S = 64, D <= 64, occupancy = 3),
    cpu(Q = 64, S = 64, D <= [64, 128]),
)]
pub fn attention<T: Float>(
    out: Out<T, (B, H, Q, D)>,
    q: In<T, (B, H, Q, D)>,
    k: In<T, (B, H, S, D)>,
    v: In<T, (B, H, S, D)>,
    past: Option<Origin<Q, B>>,
    scale: f32,
) {
    let (mut softmax, mut sum) = (OnlineSoftmax::new(scale), Tile::zero());
    for s in S.tiles().through(Q.last()) {
        let scores = matmul(q, k.at(s).t()).mask(s.up_to(Q), f32::NEG_INFINITY);
        let (weights, decay) = softmax.push(scores, s);
        sum = mma(weights, v.at(s), sum * decay);
    }
    out.store(softmax.normalise(sum));
}
