//! Shifted views. Each reads zeros past the edges.

use tile_dsl::{Float, In, Out, Tile, kernel};

/// Weighs each element's 3 x 3 neighbourhood.
#[kernel(gpu(Row = 8, C = 512, warps = (1, 4)), cpu(Row = 8, C = 512))]
pub fn stencil(y: Out<f32, (Row, C)>, x: In<f32, (Row, C)>, weights: In<f32, (I, J)>) {
    let mut sum = Tile::zero();
    for i in 0..3 {
        for j in 0..3 {
            let weight = weights.at(I.start() + i).at(J.start() + j).load();
            sum = sum + x.shift(Row, i - 1).shift(C, j - 1).load() * weight;
        }
    }
    y.store(sum);
}

/// `y[t, c] = Σ w[k, c] x[t - k, c]`, for any number of taps, as in Mamba.
#[kernel(types(bf16, f32), tile(Time = 16, C = 256))]
pub fn causal_convolution<T: Float>(y: Out<T, (B, Time, C)>, x: In<T, (B, Time, C)>, w: In<T, (K, C)>) {
    let mut sum = Tile::zero();
    for k in K.indices() {
        sum = sum + x.shift(Time, -k).load() * w.at(k).load();
    }
    y.store(sum);
}

/// A 3 x 3 convolution of each channel of an image alone, with the channels last. `w` has its nine taps row by row.
#[kernel(types(f16))]
pub fn depthwise_convolution<T: Float>(y: Out<T, (B, H, W, C)>, x: In<T, (B, H, W, C)>, w: In<T, (Tap, C)>) {
    let mut sum = Tile::zero();
    for tap in 0..9 {
        sum = sum + x.shift(H, tap / 3 - 1).shift(W, tap % 3 - 1).load() * w.at(Tap.start() + tap).load();
    }
    y.store(sum);
}
