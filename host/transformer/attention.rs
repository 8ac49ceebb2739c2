//! The attention half of a layer, for prompts of T tokens and for a decode step.
//!
//! Each of H heads of keys, D wide, serves a group of G heads of queries.

use gpu_kernels::Epilogue::Store;
use gpu_kernels::{append, attention, cached_attention, rotary, rotary_append, rotary_attention};
use tile_runtime::Tensor;

use super::activations::Activations;
use super::caches::{Cache, Caches, RotaryTables};
use super::parameters::Layer;
use super::prompt::Prompt;
use super::{Shape, Transformer};
use crate::dtype::Half;
use crate::error::Result;

/// With more heads than this in a step, attention is bound by bandwidth, not latency. The copy engine then reads the
/// cache so much faster than threads do that it pays for a separate launch to append.
const FEW_HEADS: usize = 264;

impl<T: Half> Transformer<T> {
    /// Puts a prompt's keys and values in the cache, and leaves its normalised rows in `a`.
    pub(super) fn fill_cache(
        &self,
        layer: &Layer<T>,
        cache: &Cache<T>,
        a: &mut Activations<T>,
        prompt: &Prompt,
    ) -> Result<()> {
        let Self { device, shape, .. } = self;
        layer.attention_norm.apply(device, &mut a.normed, &a.x)?;
        let key_value = layer.qkv.outputs(shape.query_width()..shape.qkv_width())?;
        let mut rows = cache.rows.slice(1, prompt.span.clone())?;
        key_value.linear(device, &mut rows, &prompt.by_sequence(&a.normed)?, Store)?;
        self.rotate(&rows.slice(2, 0..shape.key_width())?, cache, prompt)
    }

    /// Goes on from [`fill_cache`](Self::fill_cache) to `a.attended`.
    pub(super) fn attend_prompt(
        &self,
        layer: &Layer<T>,
        cache: &Cache<T>,
        a: &mut Activations<T>,
        prompt: &Prompt,
    ) -> Result<()> {
        let Self { device, shape, .. } = self;
        let mut queries = a.qkv.slice(1, 0..shape.query_width())?;
        layer.qkv.outputs(0..shape.query_width())?.linear(device, &mut queries, &a.normed, Store)?;
        self.rotate(&prompt.by_sequence(&queries)?, cache, prompt)?;
        self.attend(layer, (&cache.keys, &cache.values), a, prompt)
    }

    /// Takes whole sequences to `a.attended`, and leaves the cache alone. One product then gives all of `a.qkv`.
    pub(super) fn attend_whole(
        &self,
        layer: &Layer<T>,
        cache: &Cache<T>,
        a: &mut Activations<T>,
        prompt: &Prompt,
    ) -> Result<()> {
        let Self { device, shape, .. } = self;
        layer.attention_norm.apply(device, &mut a.normed, &a.x)?;
        layer.qkv.linear(device, &mut a.qkv, &a.normed, Store)?;
        let rows = prompt.by_sequence(&a.qkv)?;
        self.rotate(&rows.slice(2, 0..shape.query_width() + shape.key_width())?, cache, prompt)?;
        let (keys, values) = shape.keys_and_values(&rows)?;
        self.attend(layer, (&keys.permute(&[0, 2, 1, 3])?, &values.permute(&[0, 2, 1, 3])?), a, prompt)
    }

    fn attend(
        &self,
        layer: &Layer<T>,
        (k, v): (&Tensor<T>, &Tensor<T>),
        a: &Activations<T>,
        prompt: &Prompt,
    ) -> Result<()> {
        let Self { device, shape, .. } = self;
        let heads = |rows| -> Result<_> { Ok(shape.groups(&prompt.by_sequence(rows)?)?.permute(&[3, 0, 2, 1, 4])?) };
        let queries = a.qkv.slice(1, 0..shape.query_width())?;
        let (mut out, q, past) = (heads(&a.attended)?, heads(&queries)?, prompt.first()?);
        Ok(attention(device, &mut out, &q, k, v, Some(&past), layer.attention_scale)?)
    }

    /// Takes a token of each sequence, at position `at`, to `a.attended`.
    pub(super) fn attend_step(
        &self,
        layer: &Layer<T>,
        cache: Cache<T>,
        a: &mut Activations<T>,
        at: &Tensor<i32>,
    ) -> Result<()> {
        let (Self { device, shape, .. }, Cache { mut rows, mut keys, mut values, mut fresh, turns }) = (self, cache);
        layer.qkv.apply_normed(device, &mut fresh, &a.x, &layer.attention_norm, &mut a.normed, Store)?;
        let heads = |rows| -> Result<_> { Ok(shape.groups(rows)?.permute(&[2, 0, 1, 3])?) };
        let queries = fresh.slice(1, 0..shape.query_width())?;
        let (mut out, q, (k, v)) = (heads(&a.attended)?, heads(&queries)?, shape.keys_and_values(&fresh)?);
        let scale = layer.attention_scale;
        Ok(match turns {
            Some(RotaryTables { cos, sin }) => {
                rotary_attention(device, &mut out, &keys, &values, &q, &k, &v, &cos, &sin, at, scale)
            }
            None if device.is_gpu() && rows.shape()[0] * shape.heads > FEW_HEADS => {
                append(device, &mut rows, &fresh.slice(1, shape.query_width()..shape.qkv_width())?, at)?;
                let one_query = |heads: &Tensor<T>| heads.split(2, [shape.heads, 1]);
                attention(device, &mut one_query(&out)?, &one_query(&q)?, &keys, &values, Some(at), scale)
            }
            None => {
                let (mut out, q) = (out.select(0, 0)?, q.select(0, 0)?);
                cached_attention(device, &mut out, &mut keys, &mut values, &q, &k, &v, at, scale)
            }
        }?)
    }

    /// Adds a step's keys and values to the caches, where attention has not done so.
    pub(super) fn end_step(&self, caches: &Caches<T>, at: &Tensor<i32>) -> Result<()> {
        let Some(RotaryTables { cos, sin }) = &caches.turns else { return Ok(()) };
        let ((mut keys, mut values), (k, v)) = (caches.keys_and_values()?, caches.fresh_keys_and_values()?);
        Ok(rotary_append(&self.device, &mut keys, &mut values, &k, &v, cos, sin, at)?)
    }

    /// Turns (B, T, any number of heads) to the prompt's positions, if they are rotary.
    fn rotate(&self, rows: &Tensor<T>, cache: &Cache<T>, prompt: &Prompt) -> Result<()> {
        let Some(RotaryTables { cos, sin }) = &cache.turns else { return Ok(()) };
        let width = self.shape.head_width;
        let mut heads = rows.split(2, [rows.shape()[2] / width, width])?.permute(&[0, 2, 1, 3])?;
        Ok(rotary(&self.device, &mut heads, &cos.slice(0, prompt.span.clone())?, &sin.slice(0, prompt.span.clone())?)?)
    }
}

impl Shape {
    /// Sees rows of queries as (.., H, G, D).
    fn groups<T: Half>(&self, rows: &Tensor<T>) -> Result<Tensor<T>> {
        let last = rows.shape().len() - 1;
        Ok(rows
            .split(last, [self.heads, self.head_width])?
            .split(last, [self.key_heads, self.heads / self.key_heads])?)
    }

    /// Sees the keys and the values that rows end with as (.., H, D).
    pub(super) fn keys_and_values<T: Half>(&self, rows: &Tensor<T>) -> Result<(Tensor<T>, Tensor<T>)> {
        let (last, width) = (rows.shape().len() - 1, self.key_width());
        let ending_at = |end| rows.slice(last, end - width..end)?.split(last, [self.key_heads, self.head_width]);
        Ok((ending_at(rows.shape()[last] - width)?, ending_at(rows.shape()[last])?))
    }
}
