//! How surprising a token is, given the logits before it.

use tile_dsl::{In, One, OnlineSoftmax, Out, Tile, kernel};

/// `loss = ln(sum(exp(logits))) - logits[target]`. A row with NaN or plus infinity gives NaN, and a target out of
/// range has a logit of 0.
#[kernel(gpu(V = 4096, warps = (1, 8)), cpu(V = 4096))]
pub fn cross_entropy(loss: Out<f32, B>, logits: In<f32, (B, V)>, targets: In<i32, B>) {
    let (target, mut softmax, mut chosen) = (targets.load(), OnlineSoftmax::new(1.0), Tile::<One, One>::zero());
    for v in V.tiles() {
        let logits = logits.at(v).load();
        let _ = softmax.push(logits, v);
        chosen = chosen + v.index().eq(target).select(logits, 0.0).sum(v);
    }
    loss.store(softmax.log_total() - chosen);
}
