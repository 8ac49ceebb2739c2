//! A model's weights on a device.

use std::sync::Arc;

use tile_runtime::{Device, Tensor};

use super::Shape;
use super::norm::Norm;
use super::projection::Projection;
use crate::dtype::Half;

/// A model on a device, with activations of `T`. A clone shares its weights.
#[derive(Clone)]
pub struct Transformer<T: Half> {
    pub(super) device: Device,
    pub(super) shape: Shape,
    pub(super) token_table: Tensor<T>,
    pub(super) positions: Positions<Tensor<T>>,
    pub(super) activation: Activation,
    pub(super) layers: Arc<[Layer<T>]>,
    pub(super) final_norm: Norm,
    pub(super) head: Projection<T>,
}

/// How a model knows where a token is. `Table` is a tensor, or its name.
#[derive(Clone)]
pub(crate) enum Positions<Table> {
    /// A row for each position, added to the token's.
    Learned(Table),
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
