//! Picks the kernels for a projection. One row is bound by reading the weights, and more go to the tensor cores.

use gpu_kernels::{Epilogue, MATVEC_MAX, NORM_MATVEC_MAX, layer_norm, linear, matvec, norm_matvec};
use tile_runtime::{Device, Tensor};

use super::parameters::{Norm, Projection};
use crate::error::Result;
use crate::weights::Weight;

impl Norm {
    pub fn apply<T: Weight>(&self, device: &Device, y: &mut Tensor<T>, x: &Tensor<f32>) -> Result<()> {
        Ok(layer_norm(device, y, x, &self.gain, &self.bias, self.epsilon)?)
    }
}

impl<T: Weight> Projection<T> {
    /// Projects `x` into the residual stream or the logits.
    pub fn apply(&self, device: &Device, y: &mut Tensor<f32>, x: &Tensor<T>, epilogue: Epilogue) -> Result<()> {
        match *x.shape() {
            [1, inputs] if inputs <= MATVEC_MAX => {
                Ok(matvec(device, y, x, &self.weight, self.bias.as_ref(), epilogue)?)
            }
            _ => self.linear(device, y, x, epilogue),
        }
    }

    /// Normalises the residual stream `x` and projects it. `normed` is scratch, for when these take two kernels.
    pub fn apply_normed(
        &self,
        device: &Device,
        y: &mut Tensor<T>,
        x: &Tensor<f32>,
        norm: &Norm,
        normed: &mut Tensor<T>,
        epilogue: Epilogue,
    ) -> Result<()> {
        match *x.shape() {
            [1, inputs] if inputs <= NORM_MATVEC_MAX => {
                let Norm { gain, bias: shift, epsilon } = norm;
                Ok(norm_matvec(device, y, x, gain, shift, *epsilon, &self.weight, self.bias.as_ref(), epilogue)?)
            }
            _ => {
                norm.apply(device, normed, x)?;
                self.linear(device, y, normed, epilogue)
            }
        }
    }

    /// Projects any number of rows, with or without a batch axis.
    pub fn linear<Y: Weight>(
        &self,
        device: &Device,
        y: &mut Tensor<Y>,
        x: &Tensor<T>,
        epilogue: Epilogue,
    ) -> Result<()> {
        Ok(linear(device, y, x, &self.weight, self.bias.as_ref(), epilogue)?)
    }
}
