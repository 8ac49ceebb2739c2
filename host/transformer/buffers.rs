//! The tensors that a forward pass writes on its way, for B sequences and T tokens of a prompt.

use std::ops::Range;

use tile_dsl::Element;
use tile_runtime::Tensor;

use super::{Activation, Transformer};
use crate::error::Result;
use crate::weights::Weight;

/// The residual stream, and the scratch that every layer reuses. Each has a row for each token.
#[derive(Clone)]
pub(super) struct Activations<T: Weight> {
    pub x: Tensor<f32>,
    pub normed: Tensor<T>,
    /// A prompt's queries, and after them its keys and values, if those go to no cache.
    pub qkv: Tensor<T>,
    pub attended: Tensor<T>,
    /// What SwiGLU takes, if the model has it.
    pub gated: Tensor<T>,
    pub hidden: Tensor<T>,
}

impl<T: Weight> Activations<T> {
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

/// Prompts of one length, and their place in the caches.
pub(super) struct Prompt {
    /// The sequences that they belong to.
    pub slots: Range<usize>,
    /// The positions that the tokens take.
    pub span: Range<usize>,
    /// The tokens, a sequence after another. It has room for the longest prompts.
    pub tokens: Tensor<i32>,
    /// The position of each prompt's first token, and in a second row of its last.
    pub ends: Tensor<i32>,
}

impl Prompt {
    pub fn rows(&self) -> usize {
        self.slots.len() * self.span.len()
    }

    pub fn first(&self) -> Result<Tensor<i32>> {
        Ok(self.ends.select(0, 0)?.slice(0, 0..self.slots.len())?)
    }

    pub fn last(&self) -> Result<Tensor<i32>> {
        Ok(self.ends.select(0, 1)?.slice(0, 0..self.slots.len())?)
    }

    /// Of a tensor with a row for each token, each prompt's last.
    pub fn last_rows<E: Element>(&self, tensor: &Tensor<E>) -> Result<Tensor<E>> {
        Ok(self.by_sequence(tensor)?.select(1, self.span.len() - 1)?)
    }

    /// Sees the first B * T rows of a tensor as (B, T, ..).
    pub fn by_sequence<E: Element>(&self, tensor: &Tensor<E>) -> Result<Tensor<E>> {
        Ok(tensor.slice(0, 0..self.rows())?.split(0, [self.slots.len(), self.span.len()])?)
    }
}
