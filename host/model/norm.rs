//! LayerNorm and RMSNorm.

use gpu_kernels::{layer_norm, rms_norm};
use tile_runtime::{Device, Result, Tensor};

use super::Half;

#[derive(Clone)]
pub(super) struct Norm {
    pub gain: Tensor<f32>,
    /// LayerNorm has one, and RMSNorm has none.
    pub bias: Option<Tensor<f32>>,
    pub epsilon: f32,
}

impl Norm {
    pub fn apply<T: Half>(&self, device: &Device, y: &mut Tensor<T>, x: &Tensor<f32>) -> Result<()> {
        match &self.bias {
            Some(bias) => layer_norm(device, y, x, &self.gain, bias, self.epsilon),
            None => rms_norm(device, y, x, &self.gain, self.epsilon),
        }
    }
}
