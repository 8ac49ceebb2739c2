//! Softmax over rows that fit one tile.

use crate::online_softmax::OnlineSoftmax;
use tile_dsl::{Float, In, Out, kernel};

/// `y = exp(x) / sum(exp(x))` along rows of up to 8192 columns. A row of minus infinity gives zeros.
#[kernel(gpu(Row = 4, C <= [256, 768, 1024]), gpu(Row = 1, C <= [2048, 8192]), cpu(Row = 4, C <= [1024, 8192]))]
pub fn softmax<T: Float>(y: Out<T, (Row, C)>, x: In<T, (Row, C)>) {
    let mut softmax = OnlineSoftmax::new(1.0);
    let (weights, _) = softmax.push(x.load(), C);
    y.store(softmax.normalise(weights));
}
