//! A matrix times a vector, without the copy pipeline.

use tile_dsl::{Float, In, Out, Weights, bf16, kernel};

/// `y = w x` and `z = v x`, with `x` rounded to `bf16`. On the GPU only `w` is staged, so each takes its own path.
#[kernel(types(i8, e4m3), tile(N = 12, K <= 320))]
pub fn narrow_dots<W: Float>(y: Out<f32, N>, z: Out<f32, N>, x: In<f32, K>, w: Weights<W, (N, K)>, v: In<W, (N, K)>) {
    let x = x.load();
    y.store(w.dot_as::<bf16>(x));
    z.store(v.dot_as::<bf16>(x));
}
