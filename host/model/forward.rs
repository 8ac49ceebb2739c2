//! The forward pass. Everything here only launches kernels, so any of it can be captured in a graph.

use gpu_kernels::Epilogue::{Add, Gelu, Store};
use gpu_kernels::engine::{add_rms_norm, embed, take_rows};
use gpu_kernels::exact_gelu;
use tile_runtime::{Result, Tensor};

use super::band::{Matrix, with_tensor};
use super::norm::Norm;
use super::projection::Projection;
use super::{Activations, Batch, Half, KvCache, Transformer};
use crate::checkpoint::weights::Weight;
use crate::families::Activation;

impl<T: Half> Transformer<T> {
    /// Adds a batch's tokens to the cache, and leaves the top layer's output for each in `a`, which has as many rows.
    pub fn forward(&self, cache: &KvCache<T>, batch: &Batch, a: &mut Activations<T>) -> Result<()> {
        self.embed(cache, batch, a)?;
        (0..self.layers.len()).try_for_each(|index| self.layer(index, cache, batch, a))?;
        if self.is_light(batch) { self.append_deferred(cache, batch, a) } else { Ok(()) }
    }

    /// [`forward`](Self::forward) for a batch with prompts, but only as far as the cache needs: to the top layer's keys
    /// and values.
    pub fn prefill(&self, cache: &KvCache<T>, batch: &Batch, a: &mut Activations<T>) -> Result<()> {
        assert!(!self.is_light(batch), "a light pass appends only after its top layer");
        let top = self.layers.len() - 1;
        self.embed(cache, batch, a)?;
        (0..top).try_for_each(|index| self.layer(index, cache, batch, a))?;
        self.fill(top, cache, batch, a)
    }

    /// Copies the residual stream of each sequence's last token from `all` to `last`.
    pub fn take_last(&self, batch: &Batch, all: &Activations<T>, last: &mut Activations<T>) -> Result<()> {
        take_rows(&self.device, &mut last.x, &all.x, &batch.last_rows)
    }

    /// Ends what [`prefill`](Self::prefill) began, for a batch of only the last tokens.
    pub fn top_layer(&self, cache: &KvCache<T>, batch: &Batch, a: &mut Activations<T>) -> Result<()> {
        self.find_angles(batch, a)?;
        self.layer(self.layers.len() - 1, cache, batch, a)
    }

    /// The logits that follow each row of the top layer's output.
    pub fn logits(&self, logits: &mut Tensor<f32>, a: &mut Activations<T>) -> Result<()> {
        self.final_norm.apply(&self.device, &mut a.normed, &a.x)?;
        self.head.apply(&a.workspace, logits, &a.normed, Store)
    }

    /// [`logits`](Self::logits) in any type, by the kernel for many rows.
    pub fn logits_as<Y: Weight>(&self, logits: &mut Tensor<Y>, a: &mut Activations<T>) -> Result<()> {
        self.final_norm.apply(&self.device, &mut a.normed, &a.x)?;
        self.head.linear(&a.workspace, logits, &a.normed, Store)
    }

    fn embed(&self, cache: &KvCache<T>, batch: &Batch, a: &mut Activations<T>) -> Result<()> {
        let Self { device, token_table, token_scale, position_table, .. } = self;
        let (history, position_table) = (&mut cache.history.clone(), position_table.as_ref());
        let Batch { tokens, picks, positions, slots, .. } = batch;
        self.find_angles(batch, a)?;
        let (x, scale) = (&mut a.x, *token_scale);
        with_tensor!(
            token_table,
            |w| embed(device, x, history, tokens, picks, positions, slots, w, position_table, scale),
            |w| embed(device, x, history, tokens, picks, positions, slots, T::operand(w), position_table, scale)
        )
    }

    /// Adds attention's output to the residual stream, and then the MLP's.
    fn layer(&self, index: usize, cache: &KvCache<T>, batch: &Batch, a: &mut Activations<T>) -> Result<()> {
        let (device, layer) = (&self.device, &self.layers[index]);
        self.attend(index, cache, batch, a)?;
        self.add(&layer.attention_out, &a.attended.clone(), &layer.output_norms[0], a)?;
        if let Some(router) = &layer.router {
            return self.mix(index, router, batch, a);
        }
        let (up, norm) = (&layer.up, &layer.mlp_norm);
        match self.activation {
            Activation::Gelu => up.apply_normed(&a.workspace, &mut a.hidden, &a.x, norm, &mut a.normed, Gelu)?,
            Activation::ExactGelu => {
                up.apply_normed(&a.workspace, &mut a.hidden, &a.x, norm, &mut a.normed, Store)?;
                exact_gelu(device, &mut a.hidden)?;
            }
            Activation::Gated(gating) => up.apply_gated(a, norm, gating)?,
        }
        self.add(&layer.down, &a.hidden.clone(), &layer.output_norms[1], a)
    }

    /// Projects `x` into the residual stream, through `norm` if there is one.
    fn add(
        &self,
        projection: &Projection<T>,
        x: &Tensor<T>,
        norm: &Option<Norm>,
        a: &mut Activations<T>,
    ) -> Result<()> {
        let Some(norm) = norm else { return projection.apply(&a.workspace, &mut a.x, x, Add) };
        projection.apply(&a.workspace, &mut a.branch, x, Store)?;
        add_rms_norm(&self.device, &mut a.x, &a.branch, &norm.gain, norm.epsilon)
    }
}
