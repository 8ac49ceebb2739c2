//! A row wider than any tile, read once, and a gather of one element from it.

use tile_dsl::{Float, In, One, Out, Tile, kernel};

/// `loss = ln(sum(exp(logits))) - logits[target]` for each row. A target out of range counts as a logit of zero.
#[kernel(types(bf16, f32), gpu(Row = 1, V = 4096), cpu(Row = 1, V = 2048))]
pub fn cross_entropy<T: Float>(loss: Out<T, Row>, logits: In<T, (Row, V)>, targets: In<i32, Row>) {
    // From a finite peak, a masked logit's distance is minus infinity, not NaN.
    let (mut peak, mut total) = (Tile::<Row, One>::full(f32::MIN), Tile::<Row, One>::zero());
    for v in V.tiles() {
        let (x, before) = (logits.at(v).load(), peak);
        peak = before.zip(x.max(v), f32::max);
        total = total * (before - peak).exp() + (x - peak).exp().sum(v);
    }
    loss.store(peak - logits.gather(targets.load()) + total.ln());
}
