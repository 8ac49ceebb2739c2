//! The MLP of a layer with experts. Routing is on the device, and no launch depends on its outcome, so one graph serves
//! every step. A *pair* is a token and one of its experts.

use std::ops::Range;

use gpu_kernels::Epilogue::Store;
use gpu_kernels::NORM_MATVEC_MAX;
use gpu_kernels::engine::{
    Gating, add_experts, gated, grouped_gated, grouped_linear, picked_gated, picked_matvec, route, sort_pairs,
    take_rows,
};
use tile_dsl::Element;
use tile_runtime::{Result, Tensor};

use super::band::{Band, Matrix, halves, halves_of_scales, with_tensor};
use super::parameters::Layer;
use super::projection::Projection;
use super::{Activations, Batch, Half, Transformer};
use crate::families::Experts;

/// Every family with experts gates them so.
const GATING: Gating = Gating::Silu;

/// The scratch of a pass through experts.
#[derive(Clone)]
pub(super) struct Routed<T: Half> {
    sizes: Experts,
    /// The router's, with a row for each token.
    logits: Tensor<T>,
    // These have a number for each pair: its expert, its weight, and its place when pairs are sorted by expert.
    experts: Tensor<i32>,
    weights: Tensor<f32>,
    places: Tensor<i32>,
    /// 0, 1, 2 and so on: the places of a lone token's pairs, which are not sorted.
    unsorted: Tensor<i32>,
    /// Each expert's count of pairs, in each layer.
    pub counts: Tensor<i32>,
    // These are in sorted order. A pair's row of the stream is its expert's input, and later its output.
    tokens: Tensor<i32>,
    stream: Tensor<T>,
    gated: Tensor<T>,
    hidden: Tensor<T>,
}

impl<T: Half> Routed<T> {
    pub fn new(
        model @ Transformer { device, shape, .. }: &Transformer<T>,
        sizes: Experts,
        rows: usize,
    ) -> Result<Self> {
        let pairs = rows * sizes.chosen;
        Ok(Self {
            sizes,
            logits: device.zeros(&[rows, sizes.count])?,
            experts: device.zeros(&[pairs])?,
            weights: device.zeros(&[pairs])?,
            places: device.zeros(&[pairs])?,
            unsorted: device.tensor(&[sizes.chosen], &Vec::from_iter(0..sizes.chosen as i32))?,
            counts: device.zeros(&[model.layers.len(), sizes.count])?,
            tokens: device.zeros(&[pairs])?,
            stream: device.zeros(&[pairs, shape.width])?,
            gated: device.zeros(&[pairs, 2 * sizes.inner])?,
            hidden: device.zeros(&[pairs, sizes.inner])?,
        })
    }

    /// The memory that each token takes, in a model of this `width`.
    pub fn row_bytes(Experts { count, chosen, inner, .. }: Experts, width: usize) -> usize {
        (count + chosen * (width + 3 * inner)) * size_of::<T>() + 4 * chosen * size_of::<i32>()
    }

    /// The part that belongs to some of the tokens.
    pub fn rows(&self, rows: Range<usize>) -> Result<Self> {
        let pairs = || rows.start * self.sizes.chosen..rows.end * self.sizes.chosen;
        Ok(Self {
            logits: self.logits.slice(0, rows.clone())?,
            experts: self.experts.slice(0, pairs())?,
            weights: self.weights.slice(0, pairs())?,
            places: self.places.slice(0, pairs())?,
            tokens: self.tokens.slice(0, pairs())?,
            stream: self.stream.slice(0, pairs())?,
            gated: self.gated.slice(0, pairs())?,
            hidden: self.hidden.slice(0, pairs())?,
            ..self.clone()
        })
    }

    /// Sees a number for each pair as (tokens, their experts).
    fn by_token<E: Element>(&self, pairs: &Tensor<E>) -> Result<Tensor<E>> {
        pairs.split(0, [self.logits.shape()[0], self.sizes.chosen])
    }

    /// Sees every expert's outputs as (experts, outputs, ..).
    fn by_expert<E: Element>(&self, outputs: &Tensor<E>) -> Result<Tensor<E>> {
        outputs.split(0, [self.sizes.count, outputs.shape()[0] / self.sizes.count])
    }

    fn scales(&self, band: &Band<T>) -> Result<Option<Tensor<f32>>> {
        band.scales.as_ref().map(|scales| self.by_expert(scales)).transpose()
    }
}

impl<T: Half> Layer<T> {
    /// Every expert's way up, and their ways down.
    fn experts(&self) -> [&Band<T>; 2] {
        [&self.up, &self.down].map(|projection| &projection.bands[0])
    }
}

impl<T: Half> Transformer<T> {
    /// Adds the outputs of each token's experts to the residual stream.
    pub(super) fn mix(
        &self,
        index: usize,
        router: &Projection<T>,
        batch: &Batch,
        a: &mut Activations<T>,
    ) -> Result<()> {
        let (device, layer) = (&self.device, &self.layers[index]);
        let r = &mut a.routed.clone().expect("a model with a router has experts");
        // As in a dense model, one short row is bound by latency.
        let is_lone = batch.rows() == 1
            && self.shape.width.max(r.sizes.inner) <= NORM_MATVEC_MAX
            && !layer.experts().iter().any(|band| band.is_packed());
        if is_lone {
            router.apply_normed(&a.workspace, &mut r.logits, &a.x, &layer.mlp_norm, &mut a.normed, Store)?;
        } else {
            layer.mlp_norm.apply(device, &mut a.normed, &a.x)?;
            router.linear(&a.workspace, &mut r.logits, &a.normed, Store)?;
        }
        let (mut experts, mut weights) = (r.by_token(&r.experts)?, r.by_token(&r.weights)?);
        route(device, &mut experts, &mut weights, &r.logits, &batch.slots, r.sizes.chosen as i32)?;
        if is_lone {
            self.run_picked(layer, &a.x, r)?
        } else {
            self.run_grouped(index, &a.normed, r)?
        };
        let places = r.by_token(if is_lone { &r.unsorted } else { &r.places })?;
        add_experts(device, &mut a.x, &r.stream, &places, &weights, r.sizes.normalises)
    }

    /// Takes a lone row of the residual stream through each of its experts.
    fn run_picked(&self, layer @ Layer { mlp_norm, .. }: &Layer<T>, x: &Tensor<f32>, r: &mut Routed<T>) -> Result<()> {
        let [up, down] = layer.experts();
        let (device, x, gain, epsilon) = (&self.device, &x.select(0, 0)?, &mlp_norm.gain, mlp_norm.epsilon);
        let [gate_scales, up_scales] = halves_of_scales(r.scales(up)?.as_ref())?;
        let (gate_scales, up_scales, scales) = (gate_scales.as_ref(), up_scales.as_ref(), r.scales(down)?);
        with_tensor!(
            up.matrix,
            |w| {
                let ((gate, up), y) = (halves(&r.by_expert(w)?, 1)?, &mut r.hidden);
                picked_gated(device, y, x, gain, epsilon, &gate, gate_scales, &up, up_scales, &r.experts, GATING)?
            },
            |_| unreachable!("packed experts are grouped")
        );
        with_tensor!(
            down.matrix,
            |w| {
                let w = r.by_expert(w)?;
                picked_matvec(device, &mut r.stream, &r.hidden, &w, scales.as_ref(), &r.experts)
            },
            |_| unreachable!("packed experts are grouped")
        )
    }

    /// Sorts the pairs, so that each expert's weights are read once for all of its own.
    fn run_grouped(&self, index: usize, normed: &Tensor<T>, r: &mut Routed<T>) -> Result<()> {
        let (device, [up, down], mut counts) = (&self.device, self.layers[index].experts(), r.counts.select(0, index)?);
        sort_pairs(device, &mut counts, &mut r.places, &mut r.tokens, &r.experts, r.sizes.chosen as i32)?;
        take_rows(device, &mut r.stream, normed, &r.tokens)?;
        let project = |band: &Band<T>, y: &Tensor<T>, x: &Tensor<T>| {
            let (y, scales, each) = (&mut y.clone(), r.scales(band)?, [r.sizes.count, band.outputs() / r.sizes.count]);
            with_tensor!(
                band.matrix,
                |w| grouped_linear(device, y, x, &w.split(0, each)?, scales.as_ref(), &counts),
                |w| grouped_linear(device, y, x, T::operand(&w.split_rows(each)?), scales.as_ref(), &counts)
            )
        };
        if let (Matrix::Wide(w), true) = (&up.matrix, device.is_hopper()) {
            let (gate, up) = halves(&r.by_expert(w)?, 1)?;
            grouped_gated(device, &mut r.hidden.clone(), &r.stream, &gate, &up, &counts, GATING)?;
        } else {
            project(up, &r.gated, &r.stream)?;
            let (gate, up) = halves(&r.gated, 1)?;
            gated(device, &mut r.hidden.clone(), &gate, &up, GATING)?;
        }
        project(down, &r.stream, &r.hidden)
    }
}
