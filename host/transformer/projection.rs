//! Picks the kernels for a projection. One row is bound by reading the weights, and more go to the tensor cores.

use std::ops::Range;

use gpu_kernels::{Epilogue, MATVEC_MAX, NORM_MATVEC_MAX, linear, matvec, norm_matvec, norm_swiglu, swiglu};
use tile_runtime::{Device, Tensor};

use super::activations::Activations;
use super::norm::Norm;
use crate::error::Result;
use crate::weights::Weight;

#[derive(Clone)]
pub(super) struct Projection<T: Weight> {
    /// (outputs, inputs), so that each output's weights are contiguous.
    pub weight: Tensor<T>,
    pub bias: Option<Tensor<f32>>,
}

impl<T: Weight> Projection<T> {
    /// The projection that computes only these outputs.
    pub fn outputs(&self, range: Range<usize>) -> Result<Self> {
        let bias = self.bias.as_ref().map(|bias| bias.slice(0, range.clone())).transpose()?;
        Ok(Self { weight: self.weight.slice(0, range)?, bias })
    }

    /// Projects `x` into the residual stream or the logits.
    pub fn apply(&self, device: &Device, y: &mut Tensor<f32>, x: &Tensor<T>, epilogue: Epilogue) -> Result<()> {
        match *x.shape() {
            [1, inputs] if inputs <= MATVEC_MAX => {
                Ok(matvec(device, y, x, &self.weight, None, self.bias.as_ref(), epilogue)?)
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
                    None,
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
    pub fn apply_gated(&self, device: &Device, a: &mut Activations<T>, norm: &Norm) -> Result<()> {
        let inner = a.hidden.shape()[1];
        let halves = |tensor: &Tensor<T>, axis| -> Result<_> {
            Ok((tensor.slice(axis, 0..inner)?, tensor.slice(axis, inner..2 * inner)?))
        };
        match *a.x.shape() {
            [1, inputs] if inputs <= NORM_MATVEC_MAX && self.bias.is_none() => {
                let (gate, up) = halves(&self.weight, 0)?;
                Ok(norm_swiglu(device, &mut a.hidden, &a.x, &norm.gain, norm.epsilon, &gate, None, &up, None)?)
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
        Ok(linear(device, y, x, &self.weight, None, self.bias.as_ref(), epilogue)?)
    }
}
