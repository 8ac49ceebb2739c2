//! Causal flash attention for any mix of sequences at once, over a KV cache that lies in pages.

use tile_dsl::{Float, In, OnlineSoftmax, Origin, Out, Pages, Segments, kernel, matmul_chain, split};

/// The tokens in a page of [`paged_attention`]'s cache.
#[cfg(not(target_arch = "nvptx64"))]
pub const PAGE_SIZE: usize = 64;

/// Each sequence has so many `queries`, which lie end to end along `Q`, and a row of `cache` that lists its pages of
/// [`PAGE_SIZE`] keys and values. Its query `i` attends to its keys `0..=past + i`, and gives zeros if there are none.
/// Later keys, and their pages, may hold anything. `scale` must be positive, and a head at most 128 wide.
///
/// The `G` heads of a group share their keys and values, which are read once for all of them. A group has at most 64.
#[kernel(
    group(Q, G),
    gpu(Q = 64, S = 128, D <= 64, occupancy = 2, split = S, stream = [k, v], max_blocks = 264),
    gpu(Q = 64, S = 64, D <= 64, occupancy = 3),
    gpu(Q = 64, S = 128, D <= 128, split = S, stream = [k, v], max_blocks = 132),
    gpu(Q = 64, S = 64, D <= 128, occupancy = 2, split = S, stream = [k, v]),
    gpu(Q = 128, S = 128, D <= 128, split = S),
    sm_80(Q = 64, S = 64, D <= [64, 128], stages = 2, occupancy = 2, split = S),
    cpu(Q = 64, S = 64, D <= [64, 128]),
)]
pub fn paged_attention<T: Float>(
    out: Out<T, (H, Q, G, D)>,
    q: In<T, (H, Q, G, D)>,
    k: In<T, (H, S, D)>,
    v: In<T, (H, S, D)>,
    queries: Segments<Q, B>,
    cache: Pages<S, B, 64>,
    past: Origin<Q, B>,
    scale: f32,
) {
    let (mean, _) = split(S.tiles().through(Q.last()), (Q, D), OnlineSoftmax::<Q>::merge, |tiles| {
        let mut softmax = OnlineSoftmax::new(scale);
        let sum =
            matmul_chain(tiles, q, k.t(), v, |scores, s| softmax.push(scores.mask(s.up_to(Q), f32::NEG_INFINITY), s));
        softmax.weighted_mean(sum)
    });
    out.store(mean);
}
