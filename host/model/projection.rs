//! Picks the kernels for a projection. One short row is bound by latency, and all else goes to the tensor cores.

use std::ops::Range;

use gpu_kernels::engine::{Gating, gated, linear_gated, norm_gated};
use gpu_kernels::{Epilogue, MATVEC_MAX, NORM_MATVEC_MAX, linear, matvec, norm_matvec};
use tile_dsl::{Element, e4m3};
use tile_runtime::{Device, Result, Tensor};

use super::norm::Norm;
use super::sparse::Packed;
use super::{Activations, Half};
use crate::checkpoint::weights::Weight;

/// A linear layer over activations of `T`.
#[derive(Clone)]
pub(super) struct Projection<T: Half> {
    pub matrix: Matrix<T>,
    /// What each output of a quantised matrix is multiplied by.
    pub scales: Option<Tensor<f32>>,
    pub bias: Option<Tensor<f32>>,
    /// A second copy of a matrix that is 2:4.
    pub packed: Option<Packed<T>>,
}

/// (outputs, inputs), so that each output's weights are contiguous.
#[derive(Clone)]
pub(super) enum Matrix<T: Half> {
    Wide(Tensor<T>),
    Int8(Tensor<i8>),
    Fp8(Tensor<e4m3>),
}

/// Evaluates `$body` with a matrix's tensor, whichever its type.
macro_rules! with_tensor {
    ($matrix:expr, |$tensor:ident| $body:expr) => {
        match &$matrix {
            Matrix::Wide($tensor) => $body,
            Matrix::Int8($tensor) => $body,
            Matrix::Fp8($tensor) => $body,
        }
    };
}
pub(super) use with_tensor;

impl<T: Half> Projection<T> {
    pub fn bytes(&self) -> usize {
        let weight = if matches!(self.matrix, Matrix::Wide(_)) { size_of::<T>() } else { 1 };
        with_tensor!(self.matrix, |w| w.shape().iter().product::<usize>()) * weight
    }

    /// The projection that computes only these outputs.
    pub fn outputs(&self, range: Range<usize>) -> Result<Self> {
        let part = |row: &Option<Tensor<f32>>| row.as_ref().map(|row| row.slice(0, range.clone())).transpose();
        Ok(Self {
            scales: part(&self.scales)?,
            bias: part(&self.bias)?,
            packed: self.packed.as_ref().map(|packed| packed.outputs(range.clone())).transpose()?,
            matrix: match &self.matrix {
                Matrix::Wide(w) => Matrix::Wide(w.slice(0, range)?),
                Matrix::Int8(w) => Matrix::Int8(w.slice(0, range)?),
                Matrix::Fp8(w) => Matrix::Fp8(w.slice(0, range)?),
            },
        })
    }

    /// Projects `x` into the residual stream or the logits.
    pub fn apply(&self, device: &Device, y: &mut Tensor<f32>, x: &Tensor<T>, epilogue: Epilogue) -> Result<()> {
        if !is_one_row(x, MATVEC_MAX) {
            return self.linear(device, y, x, epilogue);
        }
        let (scales, bias) = (self.scales.as_ref(), self.bias.as_ref());
        with_tensor!(self.matrix, |w| matvec(device, y, x, w, scales, bias, epilogue))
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
        if !is_one_row(x, NORM_MATVEC_MAX) {
            norm.apply(device, normed, x)?;
            return self.linear(device, y, normed, epilogue);
        }
        let (gain, shift, epsilon) = (&norm.gain, norm.bias.as_ref(), norm.epsilon);
        let (scales, bias) = (self.scales.as_ref(), self.bias.as_ref());
        with_tensor!(self.matrix, |w| norm_matvec(device, y, x, gain, shift, epsilon, w, scales, bias, epilogue))
    }

    /// Takes the residual stream to `a.hidden`, through an RMSNorm, this projection and its gates.
    pub fn apply_gated(&self, device: &Device, a: &mut Activations<T>, norm: &Norm, gating: Gating) -> Result<()> {
        if is_one_row(&a.x, NORM_MATVEC_MAX) && self.bias.is_none() {
            let (gate_scales, up_scales) = self.scales.as_ref().map(|scales| halves(scales, 0)).transpose()?.unzip();
            let (y, gate_scales, up_scales) = (&mut a.hidden, gate_scales.as_ref(), up_scales.as_ref());
            return with_tensor!(self.matrix, |w| {
                let (gate, up) = halves(w, 0)?;
                norm_gated(device, y, &a.x, &norm.gain, norm.epsilon, &gate, gate_scales, &up, up_scales, gating)
            });
        }
        if let Some(w) = self.plain(&a.normed).filter(|_| device.is_hopper()) {
            let (gate, up) = halves(w, 0)?;
            norm.apply(device, &mut a.normed, &a.x)?;
            return linear_gated(device, &mut a.hidden, &a.normed, &gate, &up, gating);
        }
        self.apply_normed(device, &mut a.gated, &a.x, norm, &mut a.normed, Epilogue::Store)?;
        let (gate, up) = halves(&a.gated, 1)?;
        gated(device, &mut a.hidden, &gate, &up, gating)
    }

    /// The matrix, if `x` is only to be multiplied by it, densely and in 16 bits.
    fn plain(&self, x: &Tensor<T>) -> Option<&Tensor<T>> {
        let is_sparse = self.packed.as_ref().is_some_and(|packed| packed.matrix_for(x).is_some());
        match &self.matrix {
            Matrix::Wide(w) if self.bias.is_none() && !is_sparse => Some(w),
            _ => None,
        }
    }

    /// Projects any number of rows.
    pub fn linear<Y: Weight>(
        &self,
        device: &Device,
        y: &mut Tensor<Y>,
        x: &Tensor<T>,
        epilogue: Epilogue,
    ) -> Result<()> {
        let (scales, bias) = (self.scales.as_ref(), self.bias.as_ref());
        match self.packed.as_ref().and_then(|packed| packed.matrix_for(x)) {
            Some(w) => linear(device, y, x, w, scales, bias, epilogue),
            None => with_tensor!(self.matrix, |w| linear(device, y, x, w, scales, bias, epilogue)),
        }
    }
}

fn is_one_row<E: Element>(x: &Tensor<E>, longest: usize) -> bool {
    matches!(*x.shape(), [1, inputs] if inputs <= longest)
}

pub(super) fn halves<E: Element>(tensor: &Tensor<E>, axis: usize) -> Result<(Tensor<E>, Tensor<E>)> {
    let length = tensor.shape()[axis];
    Ok((tensor.slice(axis, 0..length / 2)?, tensor.slice(axis, length / 2..length)?))
}
