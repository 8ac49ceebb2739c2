//! Softmax over rows that fit one tile.

use tile_dsl::{Float, In, Out, kernel};

/// `y = exp(x) / sum(exp(x))` along rows of up to 8192 columns. A row of minus infinity gives zeros.
#[kernel(gpu(Row = 4, C <= [256, 768, 1024]), gpu(Row = 1, C <= [2048, 8192]), cpu(Row = 4, C <= [1024, 8192]))]
pub fn softmax<T: Float>(y: Out<T, (Row, C)>, x: In<T, (Row, C)>) {
    let x = x.load();
    let weights = (x - x.max(C).map(|peak| peak.max(f32::MIN))).exp();
    y.store(weights / weights.sum(C).map(|total| total.max(f32::MIN_POSITIVE)));
}
