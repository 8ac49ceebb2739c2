//! The way of a mixture of experts' tokens to their experts, and back. A *pair* is a token and one of its experts.

use tile_dsl::{Float, In, InOut, One, Out, Scatter, Tile, kernel};

/// Stores each row's `count` likeliest of up to 1024 experts, and their shares of the softmax of its `logits`. Of
/// equals, the first comes first. A row whose slot is negative is padding, and all its experts are -1.
#[kernel(
    types(f16, bf16),
    gpu(Row = 4, K = 32, E <= [128, 1024], warps = (4, 1)),
    cpu(Row = 4, K = 16, E <= [128, 1024]),
)]
pub fn route<T: Float>(
    experts: Out<i32, (Row, K)>,
    weights: Out<f32, (Row, K)>,
    logits: In<T, (Row, E)>,
    slots: In<i32, Row>,
    count: i32,
) {
    let (mut logits, is_live) = (logits.load(), slots.load().ge(0));
    let peak = logits.max(E);
    let total = (logits - peak).exp().sum(E);
    let (mut best, mut chosen) = (Tile::<Row, K>::zero(), Tile::<Row, K, i32>::full(0));
    for round in 0..count {
        let ((logit, expert), is_now) = (logits.argmax(E), K.index().eq(round));
        (best, chosen) = (is_now.select(logit, best), is_now.select(expert, chosen));
        logits = E.index().eq(expert).select(f32::NAN, logits);
    }
    experts.store(is_live.select(chosen, -1));
    weights.store((best - peak).exp() / total);
}

/// Orders pairs by their `experts`, and otherwise as they are. Stores each expert's count of pairs, each pair's place
/// in that order, and the row of the pair at each place, given that each row has `count` pairs.
///
/// A pair whose expert is out of range gets no place.
#[kernel(
    gpu(P = 512, warps = (1, 4), few = P),
    gpu(P = 4096, warps = (1, 16)),
    // Strided views get the last schedule, and scan each of a thread's elements apart, so it is small.
    gpu(P = 256, warps = (1, 8)),
    cpu(P = 256),
)]
pub fn sort_pairs(
    counts: Out<i32, E>,
    places: Scatter<i32, A>,
    rows: Scatter<i32, B>,
    experts: In<i32, P>,
    count: i32,
) {
    let mut start = Tile::<One, One, i32>::full(0);
    for p in P.tiles() {
        let experts = experts.at(p).load();
        start = start + (experts.ge(0) & experts.lt(E.index())).select(1, 0).sum(p);
    }
    let mut end = start;
    for p in P.tiles() {
        let is_own = experts.at(p).load().eq(E.index());
        let (ranks, total) = is_own.select(1, 0).scan(p, 0, |earlier, later| earlier + later);
        let place = end + ranks - 1;
        places.store_at(is_own.select(p.index(), -1), place, p);
        rows.store_at(is_own.select(place, -1), p.index() / count, p);
        end = end + total;
    }
    counts.store(end - start);
}

/// Adds to each row of `x` the `outputs` at its pairs' `places`, times their `weights`. If it `normalises`, a row's
/// weights are first divided by their sum.
#[kernel(types(f16, bf16), gpu(C = 512, warps = (1, 2), occupancy = 2), cpu(C = 1024))]
pub fn add_experts<T: Float>(
    x: InOut<f32, (Row, C)>,
    outputs: In<T, (P, C)>,
    places: In<i32, (Row, K)>,
    weights: In<f32, (Row, K)>,
    normalises: bool,
) {
    // So many pairs' loads are in flight at once.
    const RUN: usize = 8;
    let (before, mut sum, mut total) = (x.load(), Tile::<One, C>::zero(), Tile::<One, One>::zero());
    for first in K.indices().step_by(RUN) {
        let mut pairs = [(Tile::full(0), Tile::zero()); RUN];
        for (step, pair) in (0..).zip(&mut pairs) {
            *pair = (places.at(first + step).load(), weights.at(first + step).load());
        }
        for (place, weight) in pairs {
            // Past the row's last pair both are zero, and that place's output may be another row's NaN.
            (sum, total) = (sum + outputs.gather(weight.eq(0.0).select(-1, place)) * weight, total + weight);
        }
    }
    x.store(before + if normalises { sum / total } else { sum });
}
