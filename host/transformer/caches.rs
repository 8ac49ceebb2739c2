//! What attention keeps of a batch's tokens, in L layers, B sequences, S places, and H heads of keys, each D wide.

use std::ops::Range;

use tile_runtime::Tensor;

use super::{Positions, Shape, Transformer};
use crate::dtype::Half;
use crate::error::Result;

/// Every layer's cache.
pub(super) struct Caches<T: Half> {
    shape: Shape,
    /// (L, B, S, 2HD): a token's keys, then its values, which is how one projection writes them.
    rows: Tensor<T>,
    /// A decode step's queries, keys and values. With rotary positions each layer has its own, as they join the caches
    /// together at the step's end.
    fresh: Tensor<T>,
    pub turns: Option<RotaryTables>,
}

/// One layer's part of [`Caches`], for some of the sequences.
pub(super) struct Cache<T: Half> {
    /// (B, S, 2HD).
    pub rows: Tensor<T>,
    /// (B, H, S, D), a view of `rows`.
    pub keys: Tensor<T>,
    /// (B, H, S, D), a view of `rows`.
    pub values: Tensor<T>,
    /// A row for each sequence.
    pub fresh: Tensor<T>,
    pub turns: Option<RotaryTables>,
}

/// (S, D): the rotary kernels' tables.
#[derive(Clone)]
pub(super) struct RotaryTables {
    pub cos: Tensor<f32>,
    pub sin: Tensor<f32>,
}

impl<T: Half> Caches<T> {
    pub fn new(model: &Transformer<T>, batch: usize, capacity: usize) -> Result<Self> {
        let (Transformer { device, shape, .. }, layers) = (model, model.layers.len());
        let rows = device.zeros(&[layers, batch, capacity, 2 * shape.key_width()])?;
        let turns = match &model.positions {
            Positions::Learned(_) => None,
            Positions::Rotary(frequencies) => {
                let (mut cos, mut sin) = (Vec::new(), Vec::new());
                for position in 0..capacity {
                    for (sine, cosine) in frequencies.iter().map(|frequency| (position as f32 * frequency).sin_cos()) {
                        cos.extend([cosine, cosine]);
                        sin.extend([-sine, sine]);
                    }
                }
                let table = |values| device.tensor(&[capacity, shape.head_width], values);
                Some(RotaryTables { cos: table(&cos)?, sin: table(&sin)? })
            }
        };
        let fresh = device.zeros(&[if turns.is_some() { layers } else { 1 }, batch, shape.qkv_width()])?;
        Ok(Self { shape: *shape, rows, fresh, turns })
    }

    pub fn layer(&self, index: usize, slots: &Range<usize>) -> Result<Cache<T>> {
        let part = |all: &Tensor<T>, index| all.select(0, index)?.slice(0, slots.clone());
        let (keys, values) = self.keys_and_values()?;
        Ok(Cache {
            rows: part(&self.rows, index)?,
            keys: part(&keys, index)?,
            values: part(&values, index)?,
            fresh: part(&self.fresh, if self.turns.is_some() { index } else { 0 })?,
            turns: self.turns.clone(),
        })
    }

    /// Each (L, B, H, S, D).
    pub fn keys_and_values(&self) -> Result<(Tensor<T>, Tensor<T>)> {
        let (keys, values) = self.shape.keys_and_values(&self.rows)?;
        Ok((keys.permute(&[0, 1, 3, 2, 4])?, values.permute(&[0, 1, 3, 2, 4])?))
    }

    /// Each (L, B, H, D).
    pub fn fresh_keys_and_values(&self) -> Result<(Tensor<T>, Tensor<T>)> {
        self.shape.keys_and_values(&self.fresh)
    }
}
