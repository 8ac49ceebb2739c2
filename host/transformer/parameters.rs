//! A model's weights on a device.

use std::ops::Range;
use std::sync::Arc;

use tile_runtime::{Device, Tensor};

use crate::error::Result;
use crate::weights::Weight;

/// A model on a device, with matrices of `T`. A clone shares its weights.
#[derive(Clone)]
pub struct Transformer<T: Weight> {
    pub(crate) device: Device,
    pub(crate) shape: Shape,
    pub(crate) token_table: Tensor<T>,
    pub(crate) positions: Positions<T>,
    pub(crate) activation: Activation,
    pub(crate) layers: Arc<[Layer<T>]>,
    pub(crate) final_norm: Norm,
    pub(crate) head: Projection<T>,
}

/// How a model knows where a token is.
#[derive(Clone)]
pub(crate) enum Positions<T: Weight> {
    /// A row for each position, added to the token's.
    Learned(Tensor<T>),
    /// The angle by which each pair of a head's columns turns from one position to the next.
    Rotary(Arc<[f32]>),
}

/// What lies between the MLP's two projections.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Activation {
    Gelu,
    ExactGelu,
    /// The first projection has twice the outputs: the gates, then what they multiply.
    SwiGlu,
}

/// The sizes that a pass's buffers follow from.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub width: usize,
    pub heads: usize,
    pub key_heads: usize,
    pub head_width: usize,
    pub inner: usize,
    pub vocabulary: usize,
    pub context: usize,
}

pub(crate) struct Layer<T: Weight> {
    pub attention_norm: Norm,
    /// Queries, then keys, then values.
    pub qkv: Projection<T>,
    pub attention_scale: f32,
    pub attention_out: Projection<T>,
    pub mlp_norm: Norm,
    pub up: Projection<T>,
    pub down: Projection<T>,
}

#[derive(Clone)]
pub(crate) struct Norm {
    pub gain: Tensor<f32>,
    /// LayerNorm has one, and RMSNorm has none.
    pub bias: Option<Tensor<f32>>,
    pub epsilon: f32,
}

#[derive(Clone)]
pub(crate) struct Projection<T: Weight> {
    /// (outputs, inputs), so that each output's weights are contiguous.
    pub weight: Tensor<T>,
    pub bias: Option<Tensor<f32>>,
}

impl Shape {
    pub fn query_width(&self) -> usize {
        self.heads * self.head_width
    }

    /// The width of a token's keys, and of its values.
    pub fn key_width(&self) -> usize {
        self.key_heads * self.head_width
    }

    pub fn qkv_width(&self) -> usize {
        self.query_width() + 2 * self.key_width()
    }
}

impl<T: Weight> Projection<T> {
    /// The projection that computes only these outputs.
    pub fn outputs(&self, range: Range<usize>) -> Result<Self> {
        let bias = self.bias.as_ref().map(|bias| bias.slice(0, range.clone())).transpose()?;
        Ok(Self { weight: self.weight.slice(0, range)?, bias })
    }
}
