//! A linear layer over one row, as in decode. A block's weights wait in shared memory before its input is ready.

use crate::Epilogue;
use crate::epilogue::scaled;
use crate::layer_norm::standardise;
use crate::rms_norm::to_unit_rms;
use tile_dsl::{Float, In, Out, Weights, kernel};

/// The longest row that [`matvec`] takes.
#[cfg(not(target_arch = "nvptx64"))]
pub const MATVEC_MAX: usize = 8192;
/// The longest row that [`norm_matvec`] takes.
#[cfg(not(target_arch = "nvptx64"))]
pub const NORM_MATVEC_MAX: usize = 2048;

/// Computes `w x scales + bias` for each row `x`, and gives it to `y` as `epilogue` says. Each row reads all of `w`.
#[kernel(
    types((f32, f16, f16), (f32, bf16, bf16), (bf16, bf16, bf16)),
    gpu(N = 8, K <= 768),
    gpu(N = 8, K <= 1792, warps = (8, 1), max_blocks = 512),
    gpu(N = 16, K <= 1792, warps = (4, 1)),
    gpu(N = 16, K <= 2048, warps = (4, 1), occupancy = 3),
    gpu(N = 2, K <= 3072, warps = (1, 4)),
    gpu(N = 2, K <= 6400, warps = (1, 5)),
    gpu(N = 2, K <= 8192, warps = (1, 8)),
    cpu(N = 128, K <= [1024, 8192]),

    types((f32, f16, i8), (f32, f16, e4m3)),
    gpu(N = 8, K <= 768),
    gpu(N = 6, K <= 1792, warps = (6, 1)),
    gpu(N = 8, K <= 2048, warps = (8, 1)),
    gpu(N = 2, K <= 3072, warps = (1, 4)),
    gpu(N = 4, K <= 6400, warps = (1, 5)),
    gpu(N = 2, K <= 8192, warps = (1, 8)),
    cpu(N = 128, K <= [1024, 8192]),
)]
pub fn matvec<Y: Float, T: Float, W: Float>(
    y: Out<Y, (B, N)>,
    x: In<T, (B, K)>,
    w: Weights<W, (N, K)>,
    scales: Option<Weights<f32, N>>,
    bias: Option<Weights<f32, N>>,
    epilogue: Epilogue,
) {
    let product = scaled(w.dot_as::<T>(x.load()), scales);
    epilogue.finish(y, bias.map_or(product, |bias| product + bias.load()));
}

/// [`matvec`] of the LayerNorm of `x`, or with no `shift`, of its RMSNorm, which for 8-bit weights is rounded to `T`.
/// Every block normalises `x` for itself, which costs less than a launch.
#[kernel(
    types((f16, f16), (bf16, bf16)),
    gpu(N = 16, K <= [640, 768], warps = (4, 1)),
    // Two of these fit a multiprocessor, and so all of GPT-2 XL's largest matrix fits the device at once.
    gpu(N = 25, K <= 1664, warps = (5, 1)),
    gpu(N = 12, K <= 2048, warps = (4, 1)),
    // Strided views get the last schedule, and keep their weights in registers, so it is small.
    gpu(N = 4, K <= 2048, warps = (2, 2)),
    cpu(N = 192, K <= [1024, 2048]),

    types((f16, i8), (f16, e4m3)),
    gpu(N = 16, K <= [768, 1664, 2048], warps = (4, 1)),
    gpu(N = 4, K <= 2048, warps = (2, 2), occupancy = 2),
    cpu(N = 192, K <= [1024, 2048]),
)]
pub fn norm_matvec<T: Float, W: Float>(
    y: Out<T, (B, N)>,
    x: In<f32, (B, K)>,
    gain: Weights<f32, K>,
    shift: Option<Weights<f32, K>>,
    epsilon: f32,
    w: Weights<W, (N, K)>,
    scales: Option<Weights<f32, N>>,
    bias: Option<Weights<f32, N>>,
    epilogue: Epilogue,
) {
    let x = match shift {
        Some(shift) => standardise(x.load(), K, epsilon) * gain.load() + shift.load(),
        None => to_unit_rms(x.load(), K, epsilon) * gain.load(),
    };
    let product = scaled(w.dot_as::<T>(x), scales);
    epilogue.finish(y, bias.map_or(product, |bias| product + bias.load()));
}
