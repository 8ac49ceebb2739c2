//! Picks the kernels for a projection. One row is bound by reading the weights, and more go to the tensor cores.

use gpu_kernels::{
    Epilogue, MATVEC_MAX, NORM_MATVEC_MAX, layer_norm, linear, matvec, norm_matvec, norm_swiglu, rms_norm, swiglu,
};
use tile_runtime::{Device, Tensor};

use super::buffers::Activations;
use super::parameters::{Norm, Projection};
use crate::error::Result;
use crate::weights::Weight;

impl Norm {
    pub fn apply<T: Weight>(&self, device: &Device, y: &mut Tensor<T>, x: &Tensor<f32>) -> Result<()> {
        Ok(match &self.bias {
            Some(bias) => layer_norm(device, y, x, &self.gain, bias, self.epsilon),
            None => rms_norm(device, y, x, &self.gain, self.epsilon),
        }?)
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
                Ok(norm_matvec(
                    device,
                    y,
                    x,
                    gain,
                    shift.as_ref(),
                    *epsilon,
                    &self.weight,
                    self.bias.as_ref(),
                    epilogue,
                )?)
            }
            _ => {
                norm.apply(device, normed, x)?;
                self.linear(device, y, normed, epilogue)
            }
        }
    }

    /// Takes the residual stream to `a.hidden`, through an RMSNorm, this projection and SwiGLU.
    pub(super) fn apply_gated(&self, device: &Device, a: &mut Activations<T>, norm: &Norm) -> Result<()> {
        let inner = a.hidden.shape()[1];
        let halves = |tensor: &Tensor<T>, axis| -> Result<_> {
            Ok((tensor.slice(axis, 0..inner)?, tensor.slice(axis, inner..2 * inner)?))
        };
        match *a.x.shape() {
            [1, inputs] if inputs <= NORM_MATVEC_MAX && self.bias.is_none() => {
                let (gate, up) = halves(&self.weight, 0)?;
                Ok(norm_swiglu(device, &mut a.hidden, &a.x, &norm.gain, norm.epsilon, &gate, &up)?)
            }
            _ => {
                self.apply_normed(device, &mut a.gated, &a.x, norm, &mut a.normed, Epilogue::Store)?;
                let (gate, up) = halves(&a.gated, 1)?;
                Ok(swiglu(device, &mut a.hidden, &gate, &up)?)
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
