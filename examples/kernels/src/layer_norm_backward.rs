//! One result that each block owns, and two that all blocks add to.

use tile_dsl::{Atomic, In, Out, kernel};

/// Given the gradient `dy` of LayerNorm's output, stores that of `x`, and adds those of the gain and the bias to
/// `dgain` and `dbias`. A row has at most 1024 columns.
#[kernel(tile(Row = 8, C <= 1024, warps = (1, 8)))]
pub fn layer_norm_backward(
    dx: Out<f32, (Row, C)>,
    dgain: Atomic<f32, C>,
    dbias: Atomic<f32, C>,
    dy: In<f32, (Row, C)>,
    x: In<f32, (Row, C)>,
    gain: In<f32, C>,
    epsilon: f32,
) {
    let (x, dy) = (x.load(), dy.load());
    let centred = x - x.mean(C);
    let scale = ((centred * centred).mean(C) + epsilon).rsqrt();
    let (normal, dnormal) = (centred * scale, dy * gain.load());
    dx.store((dnormal - dnormal.mean(C) - normal * (dnormal * normal).mean(C)) * scale);
    dgain.add(dy * normal, (Row, C));
    dbias.add(dy, (Row, C));
}
