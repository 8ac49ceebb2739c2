//! Paged attention with a sliding window, or with wide heads.

use tile_dsl::{Float, In, OnlineSoftmax, Origin, Out, Pages, Segments, kernel, matmul_chain, split};

/// [`paged_attention`](crate::paged_attention) over only the `window` keys that end at each query's own, for heads up to
/// 256 wide. It reads no key that lies 64 or more before the window of a sequence's first query.
///
/// That kernel has no window because its fastest schedules have no register to spare. For the same reason, the
/// values' width `V` is in the grid here: two blocks may each find all the scores, and half of the result.
#[kernel(
    group(Q, G),
    gpu(Q = 64, S = 64, D <= 64, V = 64, occupancy = 2, split = S, stream = [k, v]),
    gpu(Q = 64, S = 64, D <= 128, V = 128, split = S, stream = [k, v]),
    gpu(Q = 128, S = 64, D <= [128, 256], V = 128),
    gpu(Q = 64, S = 32, D <= 256, V = 256, split = S, stream = [k, v]),
    sm_80(Q = 64, S = 32, D <= 128, V = 128, stages = 3, occupancy = 2, split = S),
    sm_80(Q = 64, S = 32, D <= 256, V = 128, stages = 2, split = S),
    cpu(Q = 64, S = 64, D <= 128, V = 128),
    cpu(Q = 64, S = 64, D <= 256, V = 256),
)]
pub fn windowed_attention<T: Float>(
    out: Out<T, (H, Q, G, V)>,
    q: In<T, (H, Q, G, D)>,
    k: In<T, (H, S, D)>,
    v: In<T, (H, S, V)>,
    queries: Segments<Q, B>,
    cache: Pages<S, B, 64>,
    past: Origin<Q, B>,
    window: i32,
    scale: f32,
) {
    let seen = S.tiles().from(Q.start() - window + 1).through(Q.last());
    let (mean, _) = split(seen, (Q, V), OnlineSoftmax::<Q>::merge, |tiles| {
        let mut softmax = OnlineSoftmax::new(scale);
        let sum = matmul_chain(tiles, q, k.t(), v, |scores, s| {
            softmax.push(scores.mask(s.within(window, Q), f32::NEG_INFINITY), s)
        });
        softmax.weighted_mean(sum)
    });
    out.store(mean);
}
