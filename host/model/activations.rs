//! The tensors that a forward pass writes on its way.

use tile_runtime::{Result, Tensor};

use super::band::Workspace;
use super::experts::Routed;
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
    /// With rotary positions: the cosines and the sines of the rows' angles in each rope, and the queries once they are turned.
    pub(super) angles: Tensor<f32>,
    pub(super) turned: Tensor<T>,
    pub(super) attended: Tensor<T>,
    /// What the gates take, if the model has them.
    pub(super) gated: Tensor<T>,
    pub(super) hidden: Tensor<T>,
    /// A half of a layer's output, if it is normalised before it joins the stream.
    pub(super) branch: Tensor<f32>,
    pub(super) routed: Option<Routed<T>>,
    pub(super) workspace: Workspace<T>,
}

impl<T: Half> Activations<T> {
    /// Room for passes of up to so many tokens.
    pub fn new(model: &Transformer<T>, rows: usize) -> Result<Self> {
        let Transformer { device, shape, layers, .. } = model;
        let ropes = model.rotary.ropes();
        Ok(Self {
            x: device.zeros(&[rows, shape.width])?,
            normed: device.zeros(&[rows, shape.width])?,
            qkv: device.zeros(&[rows, shape.qkv_width()])?,
            deferred: device.zeros(&[layers.len(), rows.min(model.most_light_rows()), shape.qkv_width()])?,
            angles: device.zeros(&[2, ropes, rows, shape.head_width])?,
            turned: device.zeros(&[rows, ropes.min(1) * shape.query_width()])?,
            attended: device.zeros(&[rows, shape.query_width()])?,
            gated: device.zeros(&[rows, gated_width(model)])?,
            hidden: device.zeros(&[rows, shape.inner])?,
            branch: device.zeros(&[rows, branch_width(model)])?,
            routed: shape.experts.map(|sizes| Routed::new(model, sizes, rows)).transpose()?,
            workspace: Workspace { device: device.clone(), reordered: device.zeros(&[rows, reordered_width(model)])? },
        })
    }

    /// The memory that each token of a long pass takes.
    pub(crate) fn row_bytes(model @ Transformer { shape, .. }: &Transformer<T>) -> usize {
        let halves = shape.width + shape.qkv_width() + 2 * shape.query_width() + gated_width(model) + shape.inner;
        let halves = halves + reordered_width(model);
        let floats = shape.width + 2 * model.rotary.ropes() * shape.head_width + branch_width(model);
        let routed = shape.experts.map_or(0, |sizes| Routed::<T>::row_bytes(sizes, shape.width));
        floats * size_of::<f32>() + halves * size_of::<T>() + routed
    }

    /// How many tokens each expert of each layer got, in the latest pass of more than one.
    pub fn expert_counts(&self) -> Option<&Tensor<i32>> {
        self.routed.as_ref().map(|routed| &routed.counts)
    }

    pub(crate) fn capacity(&self) -> usize {
        self.x.shape()[0]
    }

    /// The part that belongs to some of the tokens.
    pub(crate) fn rows(&self, rows: std::ops::Range<usize>) -> Result<Self> {
        Ok(Self {
            x: self.x.slice(0, rows.clone())?,
            normed: self.normed.slice(0, rows.clone())?,
            qkv: self.qkv.slice(0, rows.clone())?,
            deferred: self.deferred.slice(1, 0..rows.len().min(self.deferred.shape()[1]))?,
            angles: self.angles.slice(2, rows.clone())?,
            turned: self.turned.slice(0, rows.clone())?,
            attended: self.attended.slice(0, rows.clone())?,
            gated: self.gated.slice(0, rows.clone())?,
            hidden: self.hidden.slice(0, rows.clone())?,
            branch: self.branch.slice(0, rows.clone())?,
            workspace: Workspace {
                reordered: self.workspace.reordered.slice(0, rows.clone())?,
                ..self.workspace.clone()
            },
            routed: self.routed.as_ref().map(|routed| routed.rows(rows)).transpose()?,
        })
    }
}

fn gated_width<T: Half>(model: &Transformer<T>) -> usize {
    if matches!(model.activation, Activation::Gated(_)) { 2 * model.shape.inner } else { 0 }
}

fn branch_width<T: Half>(model: &Transformer<T>) -> usize {
    if model.layers.iter().flat_map(|layer| &layer.output_norms).any(Option::is_some) { model.shape.width } else { 0 }
}

fn reordered_width<T: Half>(model: &Transformer<T>) -> usize {
    let projections = model.layers.iter().flat_map(|layer| [&layer.qkv, &layer.attention_out, &layer.up, &layer.down]);
    projections.flat_map(|it| &it.bands).flat_map(|band| &band.order).map(|order| order.shape()[0]).fold(0, usize::max)
}
