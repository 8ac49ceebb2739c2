//! Causal attention for training. In the backward pass a block owns a tile of keys, and so their gradients; what it
//! finds of the queries' is a product that sums along the grid.

use core::f32::consts::LOG2_E;
use tile_dsl::{Atomic, Float, In, OnlineSoftmax, Origin, Out, Tile, kernel, matmul, matmul_chain, mma};

/// `softmax(q kᵀ scale) v`, and the logarithm of each softmax's total, which the backward pass needs.
/// Query `i` sees keys `0..=past + i`, so a `past` of all the keys takes the mask away.
#[kernel(
    gpu(Q = 64, S = 64, D <= 64, occupancy = 3),
    gpu(Q = 128, S = 128, D <= 128),
    cpu(Q = 64, S = 64, D <= 128),
)]
pub fn attention_forward<T: Float>(
    out: Out<T, (B, H, Q, D)>,
    log_totals: Out<f32, (B, H, Q)>,
    q: In<T, (B, H, Q, D)>,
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
    log_totals.store(softmax.log_total());
}

/// Comes before [`attention_backward`]: finds each query's `dout · out`, and zeroes `dq`.
#[kernel(types(f16, bf16), gpu(Q = 32, D <= 64), gpu(Q = 16, D <= 128), cpu(Q = 32, D <= 128))]
pub fn begin_attention_backward<T: Float>(
    dq: Out<f32, (B, H, Q, D)>,
    deltas: Out<f32, (B, H, Q)>,
    dout: In<T, (B, H, Q, D)>,
    out: In<T, (B, H, Q, D)>,
) {
    deltas.store((dout.load() * out.load()).sum(D));
    dq.store(Tile::zero());
}

/// Stores the gradients of `k` and `v`, and adds to `dq` that of `q`, over `scale`. `first_key` is the forward pass's
/// `past`, negated.
#[kernel(
    gpu(S = 64, Q = 64, D <= 64, hold = [q, dout], occupancy = 2),
    gpu(S = 128, Q = 64, D <= 128, hold = [q, dout], registers = 240),
    sm_80(S = 64, Q = 64, D <= 64, stages = 2),
    sm_80(S = 64, Q = 16, D <= 128, stages = 2),
    cpu(S = 64, Q = 64, D <= 128),
)]
pub fn attention_backward<T: Float>(
    dk: Out<T, (B, H, S, D)>,
    dv: Out<T, (B, H, S, D)>,
    dq: Atomic<f32, (B, H, Q, D)>,
    dout: In<T, (B, H, Q, D)>,
    q: In<T, (B, H, Q, D)>,
    k: In<T, (B, H, S, D)>,
    v: In<T, (B, H, S, D)>,
    log_totals: In<f32, (B, H, Q)>,
    deltas: In<f32, (B, H, Q)>,
    first_key: Option<Origin<S, B>>,
    scale: f32,
) {
    let (mut dkeys, mut dvalues) = (Tile::zero(), Tile::zero());
    for t in Q.tiles().from(S.start()) {
        let log_total = log_totals.at(t).load().t();
        let powers = matmul(q.at(t), k.t()) * (scale * LOG2_E) - log_total * LOG2_E;
        let weights = powers.mask(S.up_to(t), f32::NEG_INFINITY).exp2();
        dvalues = mma(weights.t(), dout.at(t), dvalues);
        let delta = deltas.at(t).load().t();
        let dscores = weights * (matmul(dout.at(t), v.t()) - delta);
        dq.at(t).add_product(dscores, k);
        dkeys = mma(dscores.t(), q.at(t), dkeys);
    }
    dk.store(dkeys * scale);
    dv.store(dvalues);
}

/// Comes after [`attention_backward`]: scales and rounds the `sums` that it added up.
#[kernel(types(f16, bf16), gpu(Q = 32, D <= 64), gpu(Q = 16, D <= 128), cpu(Q = 32, D <= 128))]
pub fn end_attention_backward<T: Float>(dq: Out<T, (B, H, Q, D)>, sums: In<f32, (B, H, Q, D)>, scale: f32) {
    dq.store(sums.load() * scale);
}
