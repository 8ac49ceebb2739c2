//! SwiGLU, the gated activation of Llama's MLP: `silu(gate) * up`.

use crate::gated::{Gating, gated, norm_gated};
use tile_dsl::{Float, launch::Launcher};

/// `y = gate / (1 + exp(-gate)) * up`, for matrices of `f16` or `bf16`.
pub fn swiglu<T: Float, Device: Launcher>(
    device: &Device,
    y: &mut Device::Tensor<T>,
    gate: &Device::Tensor<T>,
    up: &Device::Tensor<T>,
) -> Result<(), Device::Error> {
    gated::<T, _>(device, y, gate, up, Gating::Silu)
}

/// RMSNorm of each row `x`, its products with `gate` and `up`, and their [`swiglu`], in one launch for decode.
/// The tensors are shaped, limited and rounded as [`norm_matvec`](crate::norm_matvec)'s are.
#[allow(clippy::too_many_arguments)]
pub fn norm_swiglu<T: Float, W: Float, Device: Launcher>(
    device: &Device,
    y: &mut Device::Tensor<T>,
    x: &Device::Tensor<f32>,
    gain: &Device::Tensor<f32>,
    epsilon: f32,
    gate: &Device::Tensor<W>,
    gate_scales: Option<&Device::Tensor<f32>>,
    up: &Device::Tensor<W>,
    up_scales: Option<&Device::Tensor<f32>>,
) -> Result<(), Device::Error> {
    norm_gated::<T, W, _>(device, y, x, gain, epsilon, gate, gate_scales, up, up_scales, Gating::Silu)
}
