//! The tensors that a forward pass writes on its way.

use tile_runtime::Tensor;

use super::{Activation, Transformer};
use crate::dtype::Half;
use crate::error::Result;

/// The residual stream, and the scratch that every layer reuses. Each has a row for each token.
#[derive(Clone)]
pub(super) struct Activations<T: Half> {
    pub x: Tensor<f32>,
    pub normed: Tensor<T>,
    /// A prompt's queries, and after them its keys and values, if those go to no cache.
    pub qkv: Tensor<T>,
    pub attended: Tensor<T>,
    /// What SwiGLU takes, if the model has it.
    pub gated: Tensor<T>,
    pub hidden: Tensor<T>,
}

impl<T: Half> Activations<T> {
    pub fn new(model: &Transformer<T>, rows: usize) -> Result<Self> {
        let Transformer { device, shape, activation, .. } = model;
        Ok(Self {
            x: device.zeros(&[rows, shape.width])?,
            normed: device.zeros(&[rows, shape.width])?,
            qkv: device.zeros(&[rows, shape.qkv_width()])?,
            attended: device.zeros(&[rows, shape.query_width()])?,
            gated: device.zeros(&[rows, if *activation == Activation::SwiGlu { 2 * shape.inner } else { 0 }])?,
            hidden: device.zeros(&[rows, shape.inner])?,
        })
    }

    pub fn first_rows(&self, rows: usize) -> Result<Self> {
        Ok(Self {
            x: self.x.slice(0, 0..rows)?,
            normed: self.normed.slice(0, 0..rows)?,
            qkv: self.qkv.slice(0, 0..rows)?,
            attended: self.attended.slice(0, 0..rows)?,
            gated: self.gated.slice(0, 0..rows)?,
            hidden: self.hidden.slice(0, 0..rows)?,
        })
    }
}
