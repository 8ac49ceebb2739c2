//! Causal attention over a table of blocks. An absent block's keys and values are neither read nor multiplied.

use tile_dsl::{Float, In, OnlineSoftmax, Out, kernel, matmul_chain};

/// The queries and the keys in a block of [`sparse_attention`].
pub const ATTENTION_BLOCK: u32 = 128;

/// Query `i` attends to the keys up to `i` in those blocks that its head's table has: block `(r, c)` if bit `c % 32` of
/// `blocks[r, c / 32]` is set. A query that sees no key gives zeros. `scale` must be positive, and a head at most 128
/// wide.
#[kernel(
    gpu(Q = 64, S = 128, D <= 64, occupancy = 2),
    gpu(Q = 128, S = 128, D <= 128),
    // With more stages, sm_80 would copy the next tile on a guess.
    sm_80(Q = 64, S = 64, D <= [64, 128], stages = 1),
    cpu(Q = 64, S = 64, D <= 128),
)]
pub fn sparse_attention<T: Float>(
    out: Out<T, (B, H, Q, D)>,
    q: In<T, (B, H, Q, D)>,
    k: In<T, (B, H, S, D)>,
    v: In<T, (B, H, S, D)>,
    blocks: In<i32, (H, R, W)>,
    scale: f32,
) {
    let tiles = S.tiles().through(Q.last()).in_blocks::<ATTENTION_BLOCK>(blocks, Q);
    let mut softmax = OnlineSoftmax::new(scale);
    let sum = matmul_chain(tiles, q, k.t(), v, |scores, s| softmax.push(scores.mask(s.up_to(Q), f32::NEG_INFINITY), s));
    out.store(softmax.normalise(sum));
}
