//! SwiGLU, the gated activation of Llama's MLP: `silu(gate) * up`.

use crate::epilogue::scaled;
use crate::rms_norm::to_unit_rms;
use tile_dsl::{Float, In, Out, Weights, dual_matmul, kernel, math};

/// `y = gate / (1 + exp(-gate)) * up`.
#[kernel(types(f16, bf16), gpu(Row = 4, C = 256), cpu(Row = 8, C = 1024))]
pub fn swiglu<T: Float>(y: Out<T, (Row, C)>, gate: In<T, (Row, C)>, up: In<T, (Row, C)>) {
    y.store(gate.load().zip(up.load(), gated));
}

/// The [`swiglu`] of `x gateᵀ` and `x upᵀ`, neither of which reaches memory. Only on Hopper is this faster than
/// [`linear`](crate::linear) and then [`swiglu`].
#[kernel(
    gpu(M = 128, N = 128, K = 64, cluster = 2),
    gpu(M = 128, N = 64, K = 64, prefetch = [gate, up]),
    gpu(M = 16, N = 64, K = 256, rows = N, few = M, balance = N, prefetch = [gate, up], stream = [gate, up]),
    gpu(M = 64, N = 64, K = 64, few = M, balance = N, prefetch = [gate, up], stream = [gate, up]),
    sm_80(M = 64, N = 64, K = 64),
    cpu(M = 64, N = 64, K = 256),
)]
pub fn linear_swiglu<T: Float>(y: Out<T, (M, N)>, x: In<T, (M, K)>, gate: Weights<T, (N, K)>, up: Weights<T, (N, K)>) {
    let (gate, up) = dual_matmul(x, gate.t(), up.t());
    y.store(gate.zip(up, gated));
}

/// RMSNorm of each row `x`, its products with `gate` and `up`, and their [`swiglu`], in one launch for decode.
/// Rows are limited and rounded as [`norm_matvec`](crate::norm_matvec)'s are.
#[kernel(
    types((f16, f16), (bf16, bf16), (f16, i8), (f16, e4m3)),
    gpu(N = 8, K <= [640, 1024, 2048], warps = (4, 1)),
    // Strided views get the last schedule, and keep their weights in registers, so it is small.
    gpu(N = 4, K <= 2048, warps = (2, 2)),
    cpu(N = 96, K <= [1024, 2048]),
)]
pub fn norm_swiglu<T: Float, W: Float>(
    y: Out<T, (B, N)>,
    x: In<f32, (B, K)>,
    gain: Weights<f32, K>,
    epsilon: f32,
    gate: Weights<W, (N, K)>,
    gate_scales: Option<Weights<f32, N>>,
    up: Weights<W, (N, K)>,
    up_scales: Option<Weights<f32, N>>,
) {
    let x = to_unit_rms(x.load(), K, epsilon) * gain.load();
    y.store(scaled(gate.dot_as::<T>(x), gate_scales).zip(scaled(up.dot_as::<T>(x), up_scales), gated));
}

#[inline(always)]
fn gated(gate: f32, up: f32) -> f32 {
    gate * math::recip(1.0 + math::exp(-gate)) * up
}
