//! The forward pass. Everything here only launches kernels, so any of it can be captured in a graph.

use gpu_kernels::Epilogue::{Add, Gelu, Store};
use gpu_kernels::{append, argmax, attention, cached_attention, embedding};
use tile_runtime::Tensor;

use super::buffers::{Activations, Cache, Prompt, by_head, step_heads};
use super::parameters::Layer;
use super::{Session, Transformer};
use crate::error::Result;
use crate::network::Slots;
use crate::weights::Weight;

/// With more heads than this in a step, attention is bound by bandwidth, not latency. The copy engine then reads the
/// cache so much faster than threads do that it pays for a separate launch to append.
const FEW_HEADS: usize = 264;

impl<T: Weight> Session<T> {
    /// Runs the prompt into the caches, computes its last row's logits and picks each sequence's next token.
    pub fn prefill(&mut self) -> Result<()> {
        let (x, slots) = (self.fill_caches()?.x, self.prompt.slots.clone());
        let mut picked = self.picked(self.burst_steps() - 1)?.slice(0, slots.clone())?;
        let Self { model, prompt, caches, step, logits, .. } = self;
        // Only the last row's output is wanted of the top layer, and on top of the cache that is a decode step.
        let (top, x) = (model.layers.len() - 1, prompt.by_sequence(&x)?.select(1, prompt.span.len() - 1)?);
        let mut a = Activations { x, ..step.first_rows(slots.len())? };
        model.step_layer(&model.layers[top], &mut caches.layer(&model.shape, top, &slots)?, &mut a, &prompt.last()?)?;
        let mut logits = logits.slice(0, slots)?;
        model.logits(&mut logits, &mut a)?;
        Ok(argmax(&model.device, &mut picked, &logits, None, 0)?)
    }

    /// Runs the prompt into the caches, and writes every row's `logits`: (batch * length, vocabulary) of `f32` or `T`.
    pub fn forward<Y: Weight>(&mut self, logits: &mut Tensor<Y>) -> Result<()> {
        let normed = self.final_rows()?;
        self.model.head.linear(&self.model.device, logits, &normed, Store)
    }

    /// Runs the prompt into the caches, and returns what the head takes for each of its tokens.
    pub(super) fn final_rows(&mut self) -> Result<Tensor<T>> {
        let mut a = self.fill_caches()?;
        let Self { model, prompt, caches, .. } = self;
        let top = model.layers.len() - 1;
        model.attend_prompt(&model.layers[top], &caches.layer(&model.shape, top, &prompt.slots)?, &mut a, prompt)?;
        model.final_norm.apply(&model.device, &mut a.normed, &a.x)?;
        Ok(a.normed)
    }

    /// Runs the prompt as far as the top layer's keys and values.
    pub(super) fn fill_caches(&mut self) -> Result<Activations<T>> {
        let Self { model, prompt, caches, prompt_scratch, .. } = self;
        let mut a = prompt_scratch.first_rows(prompt.rows())?;
        model.embed(&mut prompt.by_sequence(&a.x)?, &prompt.by_sequence(&prompt.tokens)?, &prompt.first()?)?;
        for (index, layer) in model.layers.iter().enumerate() {
            let cache = caches.layer(&model.shape, index, &prompt.slots)?;
            model.fill_cache(layer, &cache, &mut a, prompt)?;
            if index + 1 < model.layers.len() {
                model.attend_prompt(layer, &cache, &mut a, prompt)?;
            }
        }
        Ok(a)
    }

    /// Runs each sequence's token in `previous`, picks the next into `picked`, and advances the position.
    pub(super) fn decode(&mut self, picked: &mut Tensor<i32>, previous: &Tensor<i32>) -> Result<()> {
        let (slots, one_each) = (0..self.batch(), [self.batch(), 1]);
        let Self { model, caches, step: a, logits, position, .. } = self;
        model.embed(&mut a.x.split(0, one_each)?, &previous.split(0, one_each)?, position)?;
        for (index, layer) in model.layers.iter().enumerate() {
            model.step_layer(layer, &mut caches.layer(&model.shape, index, &slots)?, a, position)?;
        }
        model.logits(logits, a)?;
        Ok(argmax(&model.device, picked, logits, Some(position), 1)?)
    }
}

impl<T: Weight> Transformer<T> {
    fn embed(&self, x: &mut Tensor<f32>, tokens: &Tensor<i32>, start: &Tensor<i32>) -> Result<()> {
        Ok(embedding(&self.device, x, tokens, &self.token_table, &self.position_table, start)?)
    }

    /// The rest of a layer after [`fill_cache`](Self::fill_cache).
    fn attend_prompt(&self, layer: &Layer<T>, cache: &Cache<T>, a: &mut Activations<T>, prompt: &Prompt) -> Result<()> {
        layer.qkv.outputs(0..self.shape.query_width())?.linear(&self.device, &mut a.qkv, &a.normed, Store)?;
        let heads = |rows| by_head(&self.shape, &prompt.by_sequence(rows)?);
        let (mut out, q, past) = (heads(&a.attended)?, heads(&a.qkv)?, prompt.first()?);
        attention(&self.device, &mut out, &q, &cache.keys, &cache.values, Some(&past), layer.attention_scale)?;
        self.finish_layer(layer, a)
    }

    fn fill_cache(&self, layer: &Layer<T>, cache: &Cache<T>, a: &mut Activations<T>, prompt: &Prompt) -> Result<()> {
        layer.attention_norm.apply(&self.device, &mut a.normed, &a.x)?;
        let mut rows = cache.rows.slice(1, prompt.span.clone())?;
        let key_value = layer.qkv.outputs(self.shape.query_width()..self.shape.qkv_width())?;
        key_value.linear(&self.device, &mut rows, &prompt.by_sequence(&a.normed)?, Store)
    }

    fn step_layer(
        &self,
        layer: &Layer<T>,
        cache: &mut Cache<T>,
        a: &mut Activations<T>,
        at: &Tensor<i32>,
    ) -> Result<()> {
        layer.qkv.apply_normed(&self.device, &mut a.qkv, &a.x, &layer.attention_norm, &mut a.normed, Store)?;
        let heads = |rows, part| step_heads(&self.shape, rows, part);
        let (mut out, q, k, v) = (heads(&a.attended, 0)?, heads(&a.qkv, 0)?, heads(&a.qkv, 1)?, heads(&a.qkv, 2)?);
        let Cache { keys, values, .. } = cache;
        if self.device.is_gpu() && q.shape()[0] * q.shape()[1] > FEW_HEADS {
            let new = a.qkv.slice(1, self.shape.query_width()..self.shape.qkv_width())?;
            append(&self.device, &mut cache.rows, &new, at)?;
            let one_query = |heads: &Tensor<T>| heads.split(1, [self.shape.heads, 1]);
            attention(
                &self.device,
                &mut one_query(&out)?,
                &one_query(&q)?,
                keys,
                values,
                Some(at),
                layer.attention_scale,
            )?;
        } else {
            cached_attention(&self.device, &mut out, keys, values, &q, &k, &v, at, layer.attention_scale)?;
        }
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
