//! The attention half of a layer, over the paged cache.
//!
//! Each of H heads of keys, D wide, serves a group of G heads of queries.

use std::ops::Range;

use gpu_kernels::Epilogue::Store;
use gpu_kernels::engine::{decode_attention, paged_append, windowed_attention};
use gpu_kernels::paged_attention;
use tile_runtime::{Result, Tensor};

use super::{Activations, Batch, Half, KvCache, Transformer};
use crate::families::{Reach, Shape};

/// The most heads of a group that one tile's rows hold.
const TILE_GROUP: usize = 64;
/// The widest head of [`paged_attention`].
const PAGED_WIDTH: usize = 128;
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
            && self.layers.iter().all(|layer| layer.reach.window.is_none_or(|window| batch.longest <= window))
    }

    /// On the CPU, a tile of many queries gains nothing when it has only one group's.
    pub(super) fn most_light_rows(&self) -> usize {
        if self.device.is_gpu() { LIGHT_HEADS / self.shape.heads } else { TILE_GROUP }
    }

    /// Works out the angles of a pass's positions, if they are rotary.
    pub(super) fn find_angles(&self, batch: &Batch, a: &Activations<T>) -> Result<()> {
        self.angles(a)?.map_or(Ok(()), |angles| self.rotary.find_angles(&self.device, batch, angles))
    }

    /// Takes the residual stream to `a.attended`. A light pass must [append](Self::append_deferred) later.
    pub(super) fn attend(&self, index: usize, cache: &KvCache<T>, batch: &Batch, a: &mut Activations<T>) -> Result<()> {
        let (layer, is_light) = (&self.layers[index], self.is_light(batch));
        let mut qkv = if is_light { a.deferred.select(0, index)? } else { a.qkv.clone() };
        layer.qkv.apply_normed(&a.workspace, &mut qkv, &a.x, &layer.attention_norm, &mut a.normed, Store)?;
        if is_light {
            return self.attend_lightly(index, &qkv, cache, batch, a);
        }
        let is_rotary = self.rotary.ropes() > 0;
        self.append(index..index + 1, &qkv, is_rotary, cache, batch, a)?;
        self.attend_in_cache(index, if is_rotary { &a.turned } else { &qkv }, cache, batch, a)
    }

    fn attend_lightly(
        &self,
        index: usize,
        qkv: &Tensor<T>,
        cache: &KvCache<T>,
        batch: &Batch,
        a: &Activations<T>,
    ) -> Result<()> {
        let (Self { device, shape, .. }, Reach { scale, rope, .. }) = (self, self.layers[index].reach);
        let (out, q, (k, v)) = (&mut shape.groups(&a.attended)?, &shape.groups(qkv)?, &shape.keys_and_values(qkv)?);
        let ((keys, values), Batch { table, past, .. }) = (&cache.layer(index)?, batch);
        let angles = self.angles(a)?.map(|[cos, sin]| Ok((cos.select(0, rope)?, sin.select(0, rope)?))).transpose()?;
        let (cos, sin) = angles.as_ref().map(|(cos, sin)| (cos, sin)).unzip();
        let gains = self.head_norms.as_ref().map(|norms| norms.gain.select(0, index)).transpose()?;
        decode_attention(
            device,
            out,
            q,
            k,
            v,
            keys,
            values,
            table,
            past,
            gains.as_ref(),
            self.head_epsilon(),
            cos,
            sin,
            scale,
        )
    }

    /// The pass's own keys and values are in the cache by now.
    fn attend_in_cache(
        &self,
        index: usize,
        queries: &Tensor<T>,
        cache: &KvCache<T>,
        batch: &Batch,
        a: &Activations<T>,
    ) -> Result<()> {
        let (Self { device, shape, .. }, Reach { scale, window, .. }) = (self, self.layers[index].reach);
        let ((keys, values), Batch { counts, table, past, .. }) = (&cache.layer(index)?, batch);
        let group = shape.heads / shape.key_heads;
        (0..group).step_by(TILE_GROUP).try_for_each(|first| {
            let members = first..group.min(first + TILE_GROUP);
            let part = |rows| shape.groups(rows)?.slice(2, members.clone())?.permute(&[1, 0, 2, 3]);
            let (out, q) = (&mut part(&a.attended)?, &part(queries)?);
            if window.is_none() && shape.head_width <= PAGED_WIDTH {
                return paged_attention(device, out, q, keys, values, counts, table, past, scale);
            }
            let window = window.map_or(i32::MAX, |window| window as i32);
            windowed_attention(device, out, q, keys, values, counts, table, past, window, scale)
        })
    }

    /// Puts a layer's keys and values in the cache, and computes no more of it.
    pub(super) fn fill(&self, index: usize, cache: &KvCache<T>, batch: &Batch, a: &mut Activations<T>) -> Result<()> {
        let (shape, layer) = (&self.shape, &self.layers[index]);
        let columns = shape.query_width()..shape.qkv_width();
        let (projection, mut kv) = (layer.qkv.outputs(columns.clone())?, a.qkv.slice(1, columns)?);
        projection.apply_normed(&a.workspace, &mut kv, &a.x, &layer.attention_norm, &mut a.normed, Store)?;
        self.append(index..index + 1, &a.qkv, false, cache, batch, a)
    }

    /// Ends a light pass through every layer.
    pub(super) fn append_deferred(&self, cache: &KvCache<T>, batch: &Batch, a: &Activations<T>) -> Result<()> {
        self.append(0..self.layers.len(), &a.deferred, false, cache, batch, a)
    }

    /// Stores the keys and values of some layers, and `with_queries` puts those in `a.turned`.
    fn append(
        &self,
        layers: Range<usize>,
        qkv: &Tensor<T>,
        with_queries: bool,
        cache: &KvCache<T>,
        batch: &Batch,
        a: &Activations<T>,
    ) -> Result<()> {
        let (shape @ Shape { heads, key_heads, .. }, angles) = (self.shape, self.angles(a)?);
        let first_key = if with_queries { heads } else { 0 };
        let mut queries = with_queries.then(|| shape.heads(&a.turned, 0..heads)).transpose()?;
        let gains = self.head_norms.as_ref().map(|norms| norms.gain.slice(0, layers.clone())).transpose()?;
        paged_append(
            &self.device,
            &mut cache.rows.slice(0, layers.clone())?,
            queries.as_mut(),
            &shape.heads(qkv, heads - first_key..heads + 2 * key_heads)?,
            first_key as i32,
            (first_key + key_heads) as i32,
            &batch.slots,
            cache.slots() as i32,
            gains.as_ref(),
            self.head_epsilon(),
            angles.as_ref().map(|[cos, _]| cos),
            angles.as_ref().map(|[_, sin]| sin),
            &self.rotary.layers.slice(0, layers)?,
        )
    }

    fn head_epsilon(&self) -> f32 {
        self.head_norms.as_ref().map_or(0.0, |norms| norms.epsilon)
    }

    /// The cosines and the sines, if positions are rotary.
    fn angles(&self, a: &Activations<T>) -> Result<Option<[Tensor<f32>; 2]>> {
        (self.rotary.ropes() > 0).then(|| Ok([a.angles.select(0, 0)?, a.angles.select(0, 1)?])).transpose()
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
