//! The tensors that a forward pass writes on its way.

use tile_runtime::{Result, Tensor};

use super::{Half, Transformer};
use crate::families::Activation;

/// The most tokens that are worth giving one pass. They fill the largest GPU's tensor cores many times over.
pub(crate) const MOST_ROWS: usize = 8192;

/// The residual stream, and the scratch that every layer reuses. Each has a row for each token.
#[derive(Clone)]
pub struct Activations<T: Half> {
    pub(super) x: Tensor<f32>,
    pub(super) normed: Tensor<T>,
    pub(super) qkv: Tensor<T>,
    /// A `qkv` for each layer, for the few rows whose keys and values join the cache at the end of a pass.
    pub(super) deferred: Tensor<T>,
    /// With rotary positions: the cosines and the sines of the rows' angles, and the queries once they are turned.
    pub(super) angles: Tensor<f32>,
    pub(super) turned: Tensor<T>,
    pub(super) attended: Tensor<T>,
    /// What SwiGLU takes, if the model has it.
    pub(super) gated: Tensor<T>,
    pub(super) hidden: Tensor<T>,
}

impl<T: Half> Activations<T> {
    /// Room for passes of up to so many tokens.
    pub fn new(model: &Transformer<T>, rows: usize) -> Result<Self> {
        let Transformer { device, shape, layers, .. } = model;
        let rotary_rows = if model.frequencies.is_some() { rows } else { 0 };
        Ok(Self {
            x: device.zeros(&[rows, shape.width])?,
            normed: device.zeros(&[rows, shape.width])?,
            qkv: device.zeros(&[rows, shape.qkv_width()])?,
            deferred: device.zeros(&[layers.len(), rows.min(model.most_light_rows()), shape.qkv_width()])?,
            angles: device.zeros(&[2, rotary_rows, shape.head_width])?,
            turned: device.zeros(&[rotary_rows, shape.query_width()])?,
            attended: device.zeros(&[rows, shape.query_width()])?,
            gated: device.zeros(&[rows, gated_width(model)])?,
            hidden: device.zeros(&[rows, shape.inner])?,
        })
    }

    /// The memory that each token of a long pass takes.
    pub(crate) fn row_bytes(model @ Transformer { shape, .. }: &Transformer<T>) -> usize {
        let halves = shape.width + shape.qkv_width() + 2 * shape.query_width() + gated_width(model) + shape.inner;
        (shape.width + 2 * shape.head_width) * size_of::<f32>() + halves * size_of::<T>()
    }

    pub(crate) fn capacity(&self) -> usize {
        self.x.shape()[0]
    }

    /// The part that belongs to some of the tokens.
    pub(crate) fn rows(&self, rows: std::ops::Range<usize>) -> Result<Self> {
        let rotary_rows = if self.turned.shape()[0] > 0 { rows.clone() } else { 0..0 };
        Ok(Self {
            x: self.x.slice(0, rows.clone())?,
            normed: self.normed.slice(0, rows.clone())?,
            qkv: self.qkv.slice(0, rows.clone())?,
            deferred: self.deferred.slice(1, 0..rows.len().min(self.deferred.shape()[1]))?,
            angles: self.angles.slice(1, rotary_rows.clone())?,
            turned: self.turned.slice(0, rotary_rows)?,
            attended: self.attended.slice(0, rows.clone())?,
            gated: self.gated.slice(0, rows.clone())?,
            hidden: self.hidden.slice(0, rows)?,
        })
    }
}

fn gated_width<T: Half>(model: &Transformer<T>) -> usize {
    if model.activation == Activation::SwiGlu { 2 * model.shape.inner } else { 0 }
}
