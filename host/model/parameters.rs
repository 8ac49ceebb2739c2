//! A model's weights on a device.

use std::sync::Arc;

use tile_runtime::{Device, Tensor};

use super::Half;
use super::band::Matrix;
use super::norm::Norm;
use super::projection::Projection;
use super::rotary::Rotary;
use crate::families::{Activation, Reach, Shape};

/// A model on a device, with activations of `T`. A clone shares its weights.
#[derive(Clone)]
pub struct Transformer<T: Half> {
    pub(crate) device: Device,
    pub(crate) shape: Shape,
    pub(super) token_table: Matrix<T>,
    pub(super) token_scale: f32,
    /// A row for each position, if positions are learned.
    pub(super) position_table: Option<Tensor<T>>,
    pub(super) rotary: Rotary,
    /// The norms of heads, whose gain is (layers, 2, a head's width): the queries', then the keys'.
    pub(super) head_norms: Option<Norm>,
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

    /// The bytes of weights that a token meets in a pass.
    pub(crate) fn pass_bytes(&self) -> usize {
        let layer = |layer: &Layer<T>| {
            let mlp = layer.up.bytes() + layer.down.bytes();
            let routed = layer.router.as_ref().zip(self.shape.experts);
            let mlp = routed.map_or(mlp, |(router, experts)| router.bytes() + mlp / experts.count * experts.chosen);
            layer.qkv.bytes() + layer.attention_out.bytes() + mlp
        };
        self.layers.iter().map(layer).sum::<usize>() + self.head.bytes()
    }
}

#[derive(Clone)]
pub(super) struct Layer<T: Half> {
    pub attention_norm: Norm,
    /// Queries, then keys, then values.
    pub qkv: Projection<T>,
    pub reach: Reach,
    pub attention_out: Projection<T>,
    pub mlp_norm: Norm,
    /// With a router, `up` and `down` hold every expert's, one below another.
    pub router: Option<Projection<T>>,
    pub up: Projection<T>,
    pub down: Projection<T>,
    /// For attention's output, and for the MLP's.
    pub output_norms: [Option<Norm>; 2],
}
