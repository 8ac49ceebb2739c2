//! The kernel of the project that users copy.

use tile_dsl::{In, Out, kernel};

/// Scales each row, of up to 4096 columns, to a root mean square of 1.
#[kernel(tile(Row = 4, C <= 256), tile(Row = 1, C <= 4096))]
pub fn rms_norm(y: Out<f32, (Row, C)>, x: In<f32, (Row, C)>, epsilon: f32) {
    let x = x.load();
    y.store(x * ((x * x).mean(C) + epsilon).rsqrt());
}
