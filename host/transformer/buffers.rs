//! The tensors that a forward pass writes, and the views of them that its kernels take.
//!
//! Shapes are in L layers, B sequences, T tokens of a prompt, S places in a cache, and H heads, each D wide.

use std::ops::Range;

use tile_dsl::Element;
use tile_runtime::{Device, Tensor};

use super::{Shape, Transformer};
use crate::error::Result;
use crate::weights::Weight;

/// The residual stream, and the scratch that every layer reuses. Each has a row for each token.
#[derive(Clone)]
pub(super) struct Activations<T: Weight> {
    pub x: Tensor<f32>,
    pub normed: Tensor<T>,
    /// Queries, keys and values in a decode step. A prompt's has only queries: the rest go straight to the cache.
    pub qkv: Tensor<T>,
    pub attended: Tensor<T>,
    pub hidden: Tensor<T>,
}

impl<T: Weight> Activations<T> {
    pub fn new(device: &Device, shape: &Shape, rows: usize, qkv_width: usize) -> Result<Self> {
        Ok(Self {
            x: device.zeros(&[rows, shape.width])?,
            normed: device.zeros(&[rows, shape.width])?,
            qkv: device.zeros(&[rows, qkv_width])?,
            attended: device.zeros(&[rows, shape.query_width()])?,
            hidden: device.zeros(&[rows, shape.inner])?,
        })
    }

    pub fn first_rows(&self, rows: usize) -> Result<Self> {
        Ok(Self {
            x: self.x.slice(0, 0..rows)?,
            normed: self.normed.slice(0, 0..rows)?,
            qkv: self.qkv.slice(0, 0..rows)?,
            attended: self.attended.slice(0, 0..rows)?,
            hidden: self.hidden.slice(0, 0..rows)?,
        })
    }
}

/// Every layer's keys and values, as (L, B, S, 2HD): a token's keys, then its values, as one projection writes them.
pub(super) struct Caches<T: Weight>(Tensor<T>);

/// One layer's part of [`Caches`].
pub(super) struct Cache<T: Weight> {
    /// (B, S, 2HD).
    pub rows: Tensor<T>,
    /// (B, H, S, D), a view of `rows`.
    pub keys: Tensor<T>,
    /// (B, H, S, D), a view of `rows`.
    pub values: Tensor<T>,
}

impl<T: Weight> Caches<T> {
    pub fn new(model: &Transformer<T>, batch: usize, capacity: usize) -> Result<Self> {
        Ok(Self(model.device.zeros(&[model.layers.len(), batch, capacity, 2 * model.shape.key_width()])?))
    }

    pub fn layer(&self, shape: &Shape, index: usize, slots: &Range<usize>) -> Result<Cache<T>> {
        let (rows, width) = (self.0.select(0, index)?.slice(0, slots.clone())?, shape.key_width());
        let part = |start| by_head(shape, &rows.slice(2, start..start + width)?);
        Ok(Cache { keys: part(0)?, values: part(width)?, rows })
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

    /// Sees the first B * T rows of a tensor as (B, T, ..).
    pub fn by_sequence<E: Element>(&self, tensor: &Tensor<E>) -> Result<Tensor<E>> {
        Ok(tensor.slice(0, 0..self.rows())?.split(0, [self.slots.len(), self.span.len()])?)
    }
}

/// Sees (B, T, HD) as (B, H, T, D).
pub(super) fn by_head<T: Weight>(shape: &Shape, tensor: &Tensor<T>) -> Result<Tensor<T>> {
    Ok(tensor.split(2, [shape.heads, shape.head_width])?.permute(&[0, 2, 1, 3])?)
}

/// Sees part number `index` of (B, parts * HD) as (B, H, D).
pub(super) fn step_heads<T: Weight>(shape: &Shape, tensor: &Tensor<T>, index: usize) -> Result<Tensor<T>> {
    let columns = index * shape.query_width()..(index + 1) * shape.query_width();
    Ok(tensor.slice(1, columns)?.split(1, [shape.heads, shape.head_width])?)
}
