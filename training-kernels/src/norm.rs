//! LayerNorm, which `centres` its rows, and RMSNorm, which does not.

use tile_dsl::{Atomic, Float, In, One, Out, Tile, kernel};

/// `y = (x - mean) * scale * gain + bias`, where `scale` brings the root mean square to 1. Stores each row's `mean` and
/// `scale` for the backward pass. A row has at most 16,384 columns.
#[kernel(
    gpu(Row = 16, C <= 128),
    gpu(Row = 4, C <= 1024, warps = (4, 1)),
    gpu(Row = 1, C <= 4096, warps = (1, 8)),
    gpu(Row = 1, C <= 16384, warps = (1, 16)),
    cpu(Row = 2, C <= [1024, 16384]),
)]
pub fn norm_forward<T: Float>(
    y: Out<T, (Row, C)>,
    means: Out<f32, Row>,
    scales: Out<f32, Row>,
    x: In<T, (Row, C)>,
    gain: In<f32, C>,
    bias: Option<In<f32, C>>,
    centres: bool,
    epsilon: f32,
) {
    let x = x.load();
    let mean = if centres { x.mean(C) } else { Tile::zero() };
    let centred = x - mean;
    let scale = ((centred * centred).mean(C) + epsilon).rsqrt();
    let scaled = centred * scale * gain.load();
    y.store(bias.map_or(scaled, |bias| scaled + bias.load()));
    means.store(mean);
    scales.store(scale);
}

/// Stores the gradient of `x`, given that of `y`. It reads a row twice, and so holds little of it at a time.
#[kernel(
    gpu(Row = 16, C = 128, few = C),
    gpu(Row = 4, C = 1024, warps = (4, 1), few = C),
    gpu(Row = 1, C = 2048, warps = (1, 8)),
    cpu(Row = 2, C = 1024),
)]
pub fn norm_backward<T: Float>(
    dx: Out<T, (Row, C)>,
    dy: In<T, (Row, C)>,
    x: In<T, (Row, C)>,
    means: In<f32, Row>,
    scales: In<f32, Row>,
    gain: In<f32, C>,
    centres: bool,
) {
    let (mean, scale) = (means.load(), scales.load());
    let normal_and_gradient = |c| ((x.at(c).load() - mean) * scale, dy.at(c).load() * gain.at(c).load());
    let (mut shift, mut slope) = (Tile::<Row, One>::zero(), Tile::<Row, One>::zero());
    for c in C.tiles() {
        let (normal, dnormal) = normal_and_gradient(c);
        (shift, slope) = (shift + dnormal.sum(c), slope + (dnormal * normal).sum(c));
    }
    let (shift, slope) = (if centres { shift / C.length() } else { Tile::zero() }, slope / C.length());
    for c in C.tiles() {
        let (normal, dnormal) = normal_and_gradient(c);
        dx.at(c).store((dnormal - shift - normal * slope) * scale);
    }
}

/// Adds the gradients of the gain and the bias to `dgain` and `dbias`. Its tall tiles need few atomic additions.
#[kernel(gpu(Row = 64, C = 128, warps = (4, 1)), cpu(Row = 64, C = 256))]
pub fn norm_parameter_gradients<T: Float>(
    dgain: Atomic<f32, C>,
    dbias: Atomic<f32, C>,
    dy: In<T, (Row, C)>,
    x: In<T, (Row, C)>,
    means: In<f32, Row>,
    scales: In<f32, Row>,
) {
    let dy = dy.load();
    dbias.add(dy, (Row, C));
    dgain.add(dy * (x.load() - means.load()) * scales.load(), (Row, C));
}
