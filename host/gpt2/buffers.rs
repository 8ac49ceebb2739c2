//! The tensors that a forward pass writes, and the views of them that its kernels take.
//!
//! Shapes are in B sequences, T tokens of a prompt, S places in a cache, and a width W of H heads, each D wide.

use std::ops::Range;

use tile_dsl::Element;
use tile_runtime::{Device, Tensor};

use super::Config;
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
    pub fn new(device: &Device, config: &Config, rows: usize, qkv_width: usize) -> Result<Self> {
        Ok(Self {
            x: device.zeros(&[rows, config.width])?,
            normed: device.zeros(&[rows, config.width])?,
            qkv: device.zeros(&[rows, qkv_width])?,
            attended: device.zeros(&[rows, config.width])?,
            hidden: device.zeros(&[rows, config.inner])?,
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

/// One layer's keys and values.
pub(super) struct Cache<T: Weight> {
    /// (B, S, 2W): a token's keys, then its values, which is how one projection writes them.
    pub rows: Tensor<T>,
    /// (B, H, S, D), a view of `rows`.
    pub keys: Tensor<T>,
    /// (B, H, S, D), a view of `rows`.
    pub values: Tensor<T>,
}

impl<T: Weight> Cache<T> {
    pub fn new(device: &Device, config: &Config, batch: usize, capacity: usize) -> Result<Self> {
        let rows = device.zeros(&[batch, capacity, 2 * config.width])?;
        let part = |index| by_head(config, &rows.slice(2, index * config.width..(index + 1) * config.width)?);
        Ok(Self { keys: part(0)?, values: part(1)?, rows })
    }
}

/// A batch of prompts of one length, and their place in the caches.
pub(super) struct Prompt {
    pub batch: usize,
    /// The positions that the tokens take.
    pub span: Range<usize>,
    /// The tokens, a sequence after another. It has room for the longest prompt.
    pub tokens: Tensor<i32>,
    /// (B): the first token's position.
    pub first: Tensor<i32>,
    /// (B): the last token's position.
    pub last: Tensor<i32>,
}

impl Prompt {
    pub fn rows(&self) -> usize {
        self.batch * self.span.len()
    }

    /// Sees the first B * T rows of a tensor as (B, T, ..).
    pub fn by_sequence<E: Element>(&self, tensor: &Tensor<E>) -> Result<Tensor<E>> {
        Ok(tensor.slice(0, 0..self.rows())?.split(0, [self.batch, self.span.len()])?)
    }
}

/// Sees (B, T, W) as (B, H, T, D).
pub(super) fn by_head<T: Weight>(config: &Config, tensor: &Tensor<T>) -> Result<Tensor<T>> {
    Ok(tensor.split(2, [config.heads, config.head_width()])?.permute(&[0, 2, 1, 3])?)
}

/// Sees part number `index` of (B, parts * W) as (B, H, D).
pub(super) fn step_heads<T: Weight>(config: &Config, tensor: &Tensor<T>, index: usize) -> Result<Tensor<T>> {
    let columns = index * config.width..(index + 1) * config.width;
    Ok(tensor.slice(1, columns)?.split(1, [config.heads, config.head_width()])?)
}
