//! Some adjacent outputs of a projection, whose weights are one matrix.

use std::ops::Range;

use gpu_kernels::engine::{Gating, linear_gated, take_columns};
use gpu_kernels::{Epilogue, linear};
use tile_dsl::lowering::STRIP;
use tile_dsl::{Element, Packed, e4m3};
use tile_runtime::{Device, Result, Tensor};

use super::Half;
use super::sparse::SparseCopy;
use crate::checkpoint::weights::Weight;

/// A block that gates quantised weights takes its two products in turn, and cannot share them. That pays only if there
/// are outputs enough to fill a card.
const FUSED_OUTPUTS: usize = 2 * 8192;
/// The rows of its tile with 8-bit weights, and with packed ones.
const FUSED_BYTE_ROWS: usize = 16;
const FUSED_PACKED_ROWS: usize = 8;

#[derive(Clone)]
pub(super) struct Band<T: Half> {
    pub matrix: Matrix<T>,
    /// What each output of a quantised matrix is multiplied by.
    pub scales: Option<Tensor<f32>>,
    pub bias: Option<Tensor<f32>>,
    /// The input that each column takes, if they are not in order.
    pub order: Option<Tensor<i32>>,
    /// A second copy of a matrix that is 2:4.
    pub sparse: Option<SparseCopy<T>>,
    pub row_bytes: usize,
}

/// (outputs, inputs), so that each output's weights are contiguous.
#[derive(Clone)]
pub(super) enum Matrix<T: Half> {
    Wide(Tensor<T>),
    Int8(Tensor<i8>),
    Fp8(Tensor<e4m3>),
    Packed(Tensor<Packed<T>>),
}

/// Evaluates `$body` with a matrix's tensor, whichever its element, or else `$other` with its packed one.
macro_rules! with_tensor {
    ($matrix:expr, |$tensor:ident| $body:expr, |$packed:pat_param| $other:expr) => {
        match &$matrix {
            Matrix::Wide($tensor) => $body,
            Matrix::Int8($tensor) => $body,
            Matrix::Fp8($tensor) => $body,
            Matrix::Packed($packed) => $other,
        }
    };
}

pub(super) use with_tensor;

/// Where products run.
#[derive(Clone)]
pub(super) struct Workspace<T: Half> {
    pub device: Device,
    /// Scratch for the inputs of a band that has an order.
    pub reordered: Tensor<T>,
}

impl<T: Half> Workspace<T> {
    /// The columns of `x` in this `order`, which last until the next call.
    fn reorder(&self, x: &Tensor<T>, order: &Tensor<i32>) -> Result<Tensor<T>> {
        let mut reordered = self.reordered.slice(1, 0..order.shape()[0])?;
        take_columns(&self.device, &mut reordered, x, order)?;
        Ok(reordered)
    }
}

impl<T: Half> Band<T> {
    pub fn outputs(&self) -> usize {
        with_tensor!(self.matrix, |w| w.shape()[0], |w| w.shape()[0])
    }

    pub fn is_packed(&self) -> bool {
        matches!(self.matrix, Matrix::Packed(_))
    }

    /// The band that computes only these outputs.
    pub fn slice(&self, range: Range<usize>) -> Result<Self> {
        let part = |row: &Option<Tensor<f32>>| row.as_ref().map(|row| row.slice(0, range.clone())).transpose();
        Ok(Self {
            scales: part(&self.scales)?,
            bias: part(&self.bias)?,
            order: self.order.clone(),
            sparse: self.sparse.as_ref().map(|sparse| sparse.outputs(range.clone())).transpose()?,
            row_bytes: self.row_bytes,
            matrix: match &self.matrix {
                Matrix::Wide(w) => Matrix::Wide(w.slice(0, range)?),
                Matrix::Int8(w) => Matrix::Int8(w.slice(0, range)?),
                Matrix::Fp8(w) => Matrix::Fp8(w.slice(0, range)?),
                Matrix::Packed(w) => Matrix::Packed(w.rows(range)?),
            },
        })
    }

    /// Whether [`Self::linear_gated`] can take `x`, and on Hopper beats a product and a launch for its gates.
    pub fn fuses_gates(&self, x: &Tensor<T>) -> bool {
        let is_sparse = self.sparse.as_ref().is_some_and(|sparse| sparse.matrix_for(x).is_some());
        let is_few = |rows| x.shape()[0] <= rows && self.outputs() >= FUSED_OUTPUTS;
        let pays = match self.matrix {
            Matrix::Wide(_) => !is_sparse,
            Matrix::Int8(_) | Matrix::Fp8(_) => is_few(FUSED_BYTE_ROWS),
            Matrix::Packed(_) => is_few(FUSED_PACKED_ROWS) && (self.outputs() / 2).is_multiple_of(STRIP as usize),
        };
        pays && self.bias.is_none() && self.order.is_none()
    }

    /// Gates the second half of its outputs by the first.
    pub fn linear_gated(&self, device: &Device, y: &mut Tensor<T>, x: &Tensor<T>, gating: Gating) -> Result<()> {
        let [gate_scales, up_scales] = halves_of_scales(self.scales.as_ref())?;
        let (gate_scales, up_scales, half) = (gate_scales.as_ref(), up_scales.as_ref(), self.outputs() / 2);
        with_tensor!(
            self.matrix,
            |w| {
                let (gate, up) = halves(w, 0)?;
                linear_gated(device, y, x, &gate, gate_scales, &up, up_scales, gating)
            },
            |w| {
                let (gate, up) = (w.rows(0..half)?, w.rows(half..2 * half)?);
                linear_gated(device, y, x, T::operand(&gate), gate_scales, T::operand(&up), up_scales, gating)
            }
        )
    }

    pub fn linear<Y: Weight>(
        &self,
        on: &Workspace<T>,
        y: &mut Tensor<Y>,
        x: &Tensor<T>,
        epilogue: Epilogue,
    ) -> Result<()> {
        let (device, scales, bias) = (&on.device, self.scales.as_ref(), self.bias.as_ref());
        let reordered = self.order.as_ref().map(|order| on.reorder(x, order)).transpose()?;
        let x = reordered.as_ref().unwrap_or(x);
        if let Some(w) = self.sparse.as_ref().and_then(|sparse| sparse.matrix_for(x)) {
            return linear(device, y, x, w, scales, bias, epilogue);
        }
        with_tensor!(self.matrix, |w| linear(device, y, x, w, scales, bias, epilogue), |w| {
            linear(device, y, x, T::operand(w), scales, bias, epilogue)
        })
    }
}

pub(super) fn halves<E: Element>(tensor: &Tensor<E>, axis: usize) -> Result<(Tensor<E>, Tensor<E>)> {
    let length = tensor.shape()[axis];
    Ok((tensor.slice(axis, 0..length / 2)?, tensor.slice(axis, length / 2..length)?))
}

/// The gates' scales and those of what they gate, if the weights have any.
pub(super) fn halves_of_scales(scales: Option<&Tensor<f32>>) -> Result<[Option<Tensor<f32>>; 2]> {
    Ok(scales.map(|scales| halves(scales, scales.shape().len() - 1)).transpose()?.unzip().into())
}
