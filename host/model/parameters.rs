//! A model's weights on a device.

use std::sync::Arc;

use tile_runtime::{Device, Tensor};

use super::Half;
use super::norm::Norm;
use super::projection::Projection;
use crate::families::{Activation, Shape};

/// A model on a device, with activations of `T`. A clone shares its weights.
#[derive(Clone)]
pub struct Transformer<T: Half> {
    pub(crate) device: Device,
    pub(crate) shape: Shape,
    pub(super) token_table: Tensor<T>,
    /// A row for each position, if positions are learned.
    pub(super) position_table: Option<Tensor<T>>,
    /// For each of a head's columns, if positions are rotary. The first of each pair is negated.
    pub(super) frequencies: Option<Tensor<f32>>,
    pub(super) activation: Activation,
    pub(super) layers: Arc<[Layer<T>]>,
    pub(super) final_norm: Norm,
    pub(super) head: Projection<T>,
}

impl<T: Half> Transformer<T> {
    /// How many tokens it knows.
    pub fn vocabulary(&self) -> usize {
        self.shape.vocabulary
    }

    /// The bytes of weights that a pass reads.
    pub(crate) fn pass_bytes(&self) -> usize {
        let layers = self.layers.iter().flat_map(|layer| [&layer.qkv, &layer.attention_out, &layer.up, &layer.down]);
        layers.chain([&self.head]).map(Projection::bytes).sum()
    }
}

#[derive(Clone)]
pub(super) struct Layer<T: Half> {
    pub attention_norm: Norm,
    /// Queries, then keys, then values.
    pub qkv: Projection<T>,
    pub attention_scale: f32,
    pub attention_out: Projection<T>,
    pub mlp_norm: Norm,
    pub up: Projection<T>,
    pub down: Projection<T>,
}
