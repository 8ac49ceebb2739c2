//! GPT-2's forward pass. Everything here only launches kernels, so any of it can be captured in a graph.

use gpu_kernels::Epilogue::{Add, Gelu, Store};
use gpu_kernels::{argmax, attention, cached_attention, embedding};
use tile_runtime::Tensor;

use super::buffers::{Activations, Cache, Prompt, by_head, step_heads};
use super::parameters::Layer;
use super::{Gpt2, Session};
use crate::error::Result;
use crate::weights::Weight;

impl<T: Weight> Session<T> {
    /// Runs the prompt into the caches, computes its last row's logits and picks each sequence's next token.
    pub fn prefill(&mut self) -> Result<()> {
        let (mut a, mut picked) = (self.prompt_activations()?, self.slot(self.burst_steps() - 1)?);
        let Self { model, prompt, caches, step, logits, .. } = self;
        let top = model.layers.len() - 1;
        model.embed(&mut prompt.by_sequence(&a.x)?, &prompt.by_sequence(&prompt.tokens)?, &prompt.first)?;
        for (layer, cache) in model.layers[..top].iter().zip(&*caches) {
            model.prompt_layer(layer, cache, &mut a, prompt)?;
        }
        // Only the last row's output is wanted of the top layer, and on top of the cache that is a decode step.
        model.fill_cache(&model.layers[top], &caches[top], &mut a, prompt)?;
        let mut a = Activations { x: prompt.by_sequence(&a.x)?.select(1, prompt.span.len() - 1)?, ..step.clone() };
        model.step_layer(&model.layers[top], &mut caches[top], &mut a, &prompt.last)?;
        model.logits(logits, &mut a)?;
        Ok(argmax(&model.device, &mut picked, logits, None, 0)?)
    }

    /// Runs the prompt into the caches, and writes every row's `logits`: (batch * length, vocabulary) of `f32` or `T`.
    pub fn forward<Y: Weight>(&mut self, logits: &mut Tensor<Y>) -> Result<()> {
        let mut a = self.prompt_activations()?;
        let Self { model, prompt, caches, .. } = self;
        model.embed(&mut prompt.by_sequence(&a.x)?, &prompt.by_sequence(&prompt.tokens)?, &prompt.first)?;
        for (layer, cache) in model.layers.iter().zip(&*caches) {
            model.prompt_layer(layer, cache, &mut a, prompt)?;
        }
        model.final_norm.apply(&model.device, &mut a.normed, &a.x)?;
        model.head.linear(&model.device, logits, &a.normed, Store)
    }

    /// Runs each sequence's token in `previous`, picks the next into `picked`, and advances the position.
    pub(super) fn decode(&mut self, picked: &mut Tensor<i32>, previous: &Tensor<i32>) -> Result<()> {
        let Self { model, prompt, caches, step: a, logits, position, .. } = self;
        let one_each = [prompt.batch, 1];
        model.embed(&mut a.x.split(0, one_each)?, &previous.split(0, one_each)?, position)?;
        for (layer, cache) in model.layers.iter().zip(caches) {
            model.step_layer(layer, cache, a, position)?;
        }
        model.logits(logits, a)?;
        Ok(argmax(&model.device, picked, logits, Some(position), 1)?)
    }
}

impl<T: Weight> Gpt2<T> {
    fn embed(&self, x: &mut Tensor<f32>, tokens: &Tensor<i32>, start: &Tensor<i32>) -> Result<()> {
        Ok(embedding(&self.device, x, tokens, &self.token_table, &self.position_table, start)?)
    }

    fn prompt_layer(&self, layer: &Layer<T>, cache: &Cache<T>, a: &mut Activations<T>, prompt: &Prompt) -> Result<()> {
        self.fill_cache(layer, cache, a, prompt)?;
        layer.query.linear(&self.device, &mut a.qkv, &a.normed, Store)?;
        let heads = |rows| by_head(&self.config, &prompt.by_sequence(rows)?);
        let (mut out, q, past) = (heads(&a.attended)?, heads(&a.qkv)?, Some(&prompt.first));
        attention(&self.device, &mut out, &q, &cache.keys, &cache.values, past, layer.attention_scale)?;
        self.finish_layer(layer, a)
    }

    fn fill_cache(&self, layer: &Layer<T>, cache: &Cache<T>, a: &mut Activations<T>, prompt: &Prompt) -> Result<()> {
        layer.attention_norm.apply(&self.device, &mut a.normed, &a.x)?;
        let mut rows = cache.rows.slice(1, prompt.span.clone())?;
        layer.key_value.linear(&self.device, &mut rows, &prompt.by_sequence(&a.normed)?, Store)
    }

    fn step_layer(
        &self,
        layer: &Layer<T>,
        cache: &mut Cache<T>,
        a: &mut Activations<T>,
        at: &Tensor<i32>,
    ) -> Result<()> {
        layer.qkv.apply_normed(&self.device, &mut a.qkv, &a.x, &layer.attention_norm, &mut a.normed, Store)?;
        let heads = |rows, part| step_heads(&self.config, rows, part);
        let (mut out, q, k, v) = (heads(&a.attended, 0)?, heads(&a.qkv, 0)?, heads(&a.qkv, 1)?, heads(&a.qkv, 2)?);
        let Cache { keys, values, .. } = cache;
        cached_attention(&self.device, &mut out, keys, values, &q, &k, &v, at, layer.attention_scale)?;
        self.finish_layer(layer, a)
    }

    /// Adds attention's output to the residual stream, and then the MLP's.
    fn finish_layer(&self, layer: &Layer<T>, a: &mut Activations<T>) -> Result<()> {
        layer.attention_out.apply(&self.device, &mut a.x, &a.attended, Add)?;
        layer.up.apply_normed(&self.device, &mut a.hidden, &a.x, &layer.mlp_norm, &mut a.normed, Gelu)?;
        layer.down.apply(&self.device, &mut a.x, &a.hidden, Add)
    }

    fn logits(&self, logits: &mut Tensor<f32>, a: &mut Activations<T>) -> Result<()> {
        self.final_norm.apply(&self.device, &mut a.normed, &a.x)?;
        self.head.apply(&self.device, logits, &a.normed, Store)
    }
}
