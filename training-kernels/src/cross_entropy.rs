//! Cross-entropy for training. Each pass reads the logits once, in their own type, and no softmax is kept between them.

use tile_dsl::{Float, In, OnlineSoftmax, Out, kernel};

/// Stores each row's `ln(sum(exp(logits)))`, and as its loss that less `logits[target]`. The loss is 0 if the target is
/// `ignored`, and NaN if it is otherwise out of range.
#[kernel(gpu(V = 4096, warps = (1, 8)), cpu(V = 2048))]
pub fn cross_entropy_forward<T: Float>(
    loss: Out<f32, Row>,
    log_totals: Out<f32, Row>,
    logits: In<T, (Row, V)>,
    targets: In<i32, Row>,
    ignored: i32,
) {
    let (target, mut softmax) = (targets.load(), OnlineSoftmax::new(1.0));
    for v in V.tiles() {
        let _ = softmax.push(logits.at(v).load(), v);
    }
    let (log_total, is_class) = (softmax.log_total(), target.ge(0) & target.to_f32().lt(V.length()));
    loss.store(target.eq(ignored).select(0.0, is_class.select(log_total - logits.gather(target), f32::NAN)));
    log_totals.store(log_total);
}

/// Stores the gradient of the logits, given that of each row's loss.
#[kernel(gpu(V = 4096, warps = (1, 8)), cpu(V = 2048))]
pub fn cross_entropy_backward<T: Float>(
    dlogits: Out<T, (Row, V)>,
    dloss: In<f32, Row>,
    logits: In<T, (Row, V)>,
    log_totals: In<f32, Row>,
    targets: In<i32, Row>,
    ignored: i32,
) {
    let (target, weights) = (targets.load(), (logits.load() - log_totals.load()).exp());
    let gradient = (weights - V.index().eq(target).select(1.0, 0.0)) * dloss.load();
    dlogits.store(target.eq(ignored).select(0.0, gradient));
}
