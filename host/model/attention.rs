//! The attention half of a layer, over the paged cache.
//!
//! Each of H heads of keys, D wide, serves a group of G heads of queries.

use std::ops::Range;

use gpu_kernels::Epilogue::Store;
use gpu_kernels::engine::{angles, decode_attention, paged_append};
use gpu_kernels::paged_attention;
use tile_runtime::{Result, Tensor};

use super::{Activations, Batch, Half, KvCache, Transformer};
use crate::families::Shape;

/// The most heads of a group that one tile's rows hold.
const TILE_GROUP: usize = 64;
/// A GPU's step is light while each of its heads has a multiprocessor to itself,
const LIGHT_HEADS: usize = 132;
/// and so few keys that it has read them before the tensor cores' pipeline would have paid for its start.
const LIGHT_KEY_BYTES: usize = 96 << 10;

impl<T: Half> Transformer<T> {
    /// Whether a pass has one token for each sequence, and its attention is bound by latency. It then saves a launch in
    /// each layer: attention takes the new keys and values as they are, and they all join the cache at the end.
    pub(crate) fn is_light(&self, batch: &Batch) -> bool {
        let key_bytes = batch.longest * self.shape.head_width.next_multiple_of(64) * size_of::<T>();
        batch.rows() == batch.sequences()
            && batch.rows() <= self.most_light_rows()
            && (key_bytes <= LIGHT_KEY_BYTES || !self.device.is_gpu())
    }

    /// On the CPU, a tile of many queries gains nothing when it has only one group's.
    pub(super) fn most_light_rows(&self) -> usize {
        if self.device.is_gpu() { LIGHT_HEADS / self.shape.heads } else { TILE_GROUP }
    }

    /// Works out the angles of a pass's positions, if they are rotary.
    pub(super) fn find_angles(&self, batch: &Batch, a: &Activations<T>) -> Result<()> {
        let (Some(frequencies), Some((mut cos, mut sin))) = (&self.frequencies, self.angles(a)?) else { return Ok(()) };
        angles(&self.device, &mut cos, &mut sin, &batch.positions, frequencies)
    }

    /// Takes the residual stream to `a.attended`. A light pass must [append](Self::append_deferred) later.
    pub(super) fn attend(&self, index: usize, cache: &KvCache<T>, batch: &Batch, a: &mut Activations<T>) -> Result<()> {
        let (Self { device, shape, .. }, layer, is_light) = (self, &self.layers[index], self.is_light(batch));
        let mut qkv = if is_light { a.deferred.select(0, index)? } else { a.qkv.clone() };
        layer.qkv.apply_normed(device, &mut qkv, &a.x, &layer.attention_norm, &mut a.normed, Store)?;
        let (mut out, mut q, (keys, values)) = (shape.groups(&a.attended)?, shape.groups(&qkv)?, cache.layer(index)?);
        let (Batch { table, past, .. }, scale) = (batch, layer.attention_scale);
        if is_light {
            let ((k, v), (cos, sin)) = (shape.keys_and_values(&qkv)?, self.angles(a)?.unzip());
            let (cos, sin) = (cos.as_ref(), sin.as_ref());
            return decode_attention(device, &mut out, &q, &k, &v, &keys, &values, table, past, cos, sin, scale);
        }
        let is_rotary = self.frequencies.is_some();
        self.append(&mut cache.rows.select(0, index)?, &qkv, is_rotary, batch, a)?;
        if is_rotary {
            q = shape.groups(&a.turned)?;
        }
        let group = shape.heads / shape.key_heads;
        (0..group).step_by(TILE_GROUP).try_for_each(|first| {
            let part = |heads: &Tensor<T>| heads.slice(2, first..group.min(first + TILE_GROUP))?.permute(&[1, 0, 2, 3]);
            paged_attention(device, &mut part(&out)?, &part(&q)?, &keys, &values, &batch.counts, table, past, scale)
        })
    }

    /// Puts a layer's keys and values in the cache, and computes no more of it.
    pub(super) fn fill(&self, index: usize, cache: &KvCache<T>, batch: &Batch, a: &mut Activations<T>) -> Result<()> {
        let (Self { device, shape, .. }, layer) = (self, &self.layers[index]);
        let columns = shape.query_width()..shape.qkv_width();
        let (projection, mut kv) = (layer.qkv.outputs(columns.clone())?, a.qkv.slice(1, columns)?);
        projection.apply_normed(device, &mut kv, &a.x, &layer.attention_norm, &mut a.normed, Store)?;
        self.append(&mut cache.rows.select(0, index)?, &a.qkv, false, batch, a)
    }

    /// Ends a light pass through every layer.
    pub(super) fn append_deferred(&self, cache: &KvCache<T>, batch: &Batch, a: &Activations<T>) -> Result<()> {
        self.append(&mut cache.rows.clone(), &a.deferred, false, batch, a)
    }

    /// Stores the keys and values of one layer or of all, and `with_queries` puts those in `a.turned`.
    fn append(
        &self,
        cache: &mut Tensor<T>,
        qkv: &Tensor<T>,
        with_queries: bool,
        batch: &Batch,
        a: &Activations<T>,
    ) -> Result<()> {
        let (shape @ Shape { heads, key_heads, .. }, (cos, sin)) = (self.shape, self.angles(a)?.unzip());
        let first_key = if with_queries { heads } else { 0 };
        let taken = shape.heads(qkv, heads - first_key..heads + 2 * key_heads)?;
        let mut queries = with_queries.then(|| shape.heads(&a.turned, 0..heads)).transpose()?;
        let capacity = cache.shape()[cache.shape().len() - 2] / (2 * key_heads);
        let [first_key, first_value, capacity] = [first_key, first_key + key_heads, capacity].map(|count| count as i32);
        let (queries, slots, cos, sin) = (queries.as_mut(), &batch.slots, cos.as_ref(), sin.as_ref());
        paged_append(&self.device, cache, queries, &taken, first_key, first_value, slots, capacity, cos, sin)
    }

    /// The cosines and the sines, if positions are rotary.
    fn angles(&self, a: &Activations<T>) -> Result<Option<(Tensor<f32>, Tensor<f32>)>> {
        self.frequencies.as_ref().map(|_| Ok((a.angles.select(0, 0)?, a.angles.select(0, 1)?))).transpose()
    }
}

impl Shape {
    /// Sees some of the heads that rows hold as (.., heads, D).
    fn heads<T: Half>(&self, rows: &Tensor<T>, heads: Range<usize>) -> Result<Tensor<T>> {
        let last = rows.shape().len() - 1;
        rows.split(last, [rows.shape()[last] / self.head_width, self.head_width])?.slice(last, heads)
    }

    /// Sees the queries that rows start with as (rows, H, G, D).
    fn groups<T: Half>(&self, rows: &Tensor<T>) -> Result<Tensor<T>> {
        self.heads(rows, 0..self.heads)?.split(1, [self.key_heads, self.heads / self.key_heads])
    }

    /// Sees the keys and the values that follow the queries as (.., H, D).
    fn keys_and_values<T: Half>(&self, rows: &Tensor<T>) -> Result<(Tensor<T>, Tensor<T>)> {
        let from = |first| self.heads(rows, first..first + self.key_heads);
        Ok((from(self.heads)?, from(self.heads + self.key_heads)?))
    }
}
