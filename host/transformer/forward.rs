//! The forward pass. Everything here only launches kernels, so any of it can be captured in a graph.

use gpu_kernels::Epilogue::{Add, Gelu, Store};
use gpu_kernels::{embedding, exact_gelu};
use tile_runtime::Tensor;

use super::activations::Activations;
use super::parameters::Layer;
use super::sampler::Choice;
use super::{Activation, Positions, Session, Transformer};
use crate::dtype::Half;
use crate::error::Result;
use crate::network::Slots;
use crate::weights::Weight;

impl<T: Half> Session<T> {
    /// Runs the prompt into the caches, computes its last row's logits and picks each sequence's next token.
    pub fn prefill(&mut self) -> Result<()> {
        let (x, slots) = (self.fill_caches()?.x, self.prompt.slots.clone());
        let picked = &mut self.picked(self.burst_steps() - 1)?.slice(0, slots.clone())?;
        let Self { model, prompt, caches, step, sampler, position, .. } = self;
        // Only the last row's output is wanted of the top layer, and on top of the cache that is a decode step.
        let top = model.layers.len() - 1;
        let mut a = Activations { x: prompt.last_rows(&x)?, ..step.first_rows(slots.len())? };
        model.attend_step(&model.layers[top], caches.layer(top, &slots)?, &mut a, &prompt.last()?)?;
        model.finish_layer(&model.layers[top], &mut a)?;
        model.logits(&mut sampler.logits()?.slice(0, slots.clone())?, &mut a)?;
        let (latest, position) = (&prompt.last_rows(&prompt.tokens)?, &mut position.slice(0, slots.clone())?);
        sampler.pick(Choice { slots, picked, latest, position, advance: 0 })
    }

    /// Runs the prompt, and writes every row's `logits`: (batch * length, vocabulary) of `f32` or `T`.
    /// It goes into the caches unless it would fill them, for then nothing can follow it.
    pub fn forward<Y: Weight>(&mut self, logits: &mut Tensor<Y>) -> Result<()> {
        let mut a = self.run_layers(self.model.layers.len(), self.prompt.span.len() < self.capacity)?;
        let Transformer { device, final_norm, head, .. } = &self.model;
        final_norm.apply(device, &mut a.normed, &a.x)?;
        head.linear(device, logits, &a.normed, Store)
    }

    /// Runs the prompt as far as the top layer's keys and values.
    pub(super) fn fill_caches(&mut self) -> Result<Activations<T>> {
        let top = self.model.layers.len() - 1;
        let mut a = self.run_layers(top, true)?;
        let Self { model, prompt, caches, .. } = self;
        model.fill_cache(&model.layers[top], &caches.layer(top, &prompt.slots)?, &mut a, prompt)?;
        Ok(a)
    }

    /// Runs the prompt through the first `depth` layers.
    fn run_layers(&mut self, depth: usize, into_caches: bool) -> Result<Activations<T>> {
        let Self { model, prompt, caches, prompt_scratch, .. } = self;
        let mut a = prompt_scratch.first_rows(prompt.rows())?;
        model.embed(&mut prompt.by_sequence(&a.x)?, &prompt.by_sequence(&prompt.tokens)?, &prompt.first()?)?;
        for (index, layer) in model.layers[..depth].iter().enumerate() {
            let cache = caches.layer(index, &prompt.slots)?;
            if into_caches {
                model.fill_cache(layer, &cache, &mut a, prompt)?;
                model.attend_prompt(layer, &cache, &mut a, prompt)?;
            } else {
                model.attend_whole(layer, &cache, &mut a, prompt)?;
            }
            model.finish_layer(layer, &mut a)?;
        }
        Ok(a)
    }

    /// Runs each sequence's `latest` token, picks the next into `picked`, and advances the position.
    pub(super) fn decode(&mut self, picked: &mut Tensor<i32>, latest: &Tensor<i32>) -> Result<()> {
        let (slots, one_each) = (0..self.batch(), [self.batch(), 1]);
        let Self { model, caches, step: a, sampler, position, .. } = self;
        model.embed(&mut a.x.split(0, one_each)?, &latest.split(0, one_each)?, position)?;
        for (index, layer) in model.layers.iter().enumerate() {
            model.attend_step(layer, caches.layer(index, &slots)?, a, position)?;
            model.finish_layer(layer, a)?;
        }
        model.end_step(caches, position)?;
        model.logits(&mut sampler.logits()?, a)?;
        sampler.pick(Choice { slots, picked, latest, position, advance: 1 })
    }
}

impl<T: Half> Transformer<T> {
    fn embed(&self, x: &mut Tensor<f32>, tokens: &Tensor<i32>, start: &Tensor<i32>) -> Result<()> {
        let position_table = match &self.positions {
            Positions::Learned(table) => Some(table),
            Positions::Rotary(_) => None,
        };
        Ok(embedding(&self.device, x, tokens, &self.token_table, position_table, start)?)
    }

    /// Adds attention's output to the residual stream, and then the MLP's.
    fn finish_layer(&self, layer: &Layer<T>, a: &mut Activations<T>) -> Result<()> {
        let (device, Layer { mlp_norm, up, .. }) = (&self.device, layer);
        layer.attention_out.apply(device, &mut a.x, &a.attended, Add)?;
        match self.activation {
            Activation::Gelu => up.apply_normed(device, &mut a.hidden, &a.x, mlp_norm, &mut a.normed, Gelu)?,
            Activation::ExactGelu => {
                up.apply_normed(device, &mut a.hidden, &a.x, mlp_norm, &mut a.normed, Store)?;
                exact_gelu(device, &mut a.hidden)?;
            }
            Activation::SwiGlu => up.apply_gated(device, a, mlp_norm)?,
        }
        layer.down.apply(device, &mut a.x, &a.hidden, Add)
    }

    fn logits(&self, logits: &mut Tensor<f32>, a: &mut Activations<T>) -> Result<()> {
        self.final_norm.apply(&self.device, &mut a.normed, &a.x)?;
        self.head.apply(&self.device, logits, &a.normed, Store)
    }
}
