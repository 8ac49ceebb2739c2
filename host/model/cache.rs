//! The memory of the KV cache: pages of slots, each of which holds a token's keys and values in every layer.

use gpu_kernels::PAGE_SIZE;
use gpu_kernels::engine::copy;
use tile_dsl::lowering::MAX_LENGTH;
use tile_runtime::{Result, Tensor};

use super::{Half, Transformer};

/// A pool of pages. Which sequence has which is not known here.
pub struct KvCache<T: Half> {
    /// (layers, 2 * heads * slots, a head's width), with keys before values. So one head's part of a page is
    /// contiguous.
    pub(super) rows: Tensor<T>,
    /// The token in each slot, which is where a repetition penalty finds a sequence's tokens.
    pub(crate) history: Tensor<i32>,
    heads: usize,
}

impl<T: Half> KvCache<T> {
    /// A cache of so many pages.
    pub fn new(Transformer { device, shape, layers, .. }: &Transformer<T>, pages: usize) -> Result<Self> {
        let (heads, slots) = (shape.key_heads, pages * PAGE_SIZE);
        let rows = device.zeros(&[layers.len(), 2 * heads * slots, shape.head_width])?;
        Ok(Self { rows, history: device.zeros(&[slots])?, heads })
    }

    pub(crate) fn page_bytes(Transformer { shape, layers, .. }: &Transformer<T>) -> usize {
        PAGE_SIZE * (layers.len() * 2 * shape.key_width() * size_of::<T>() + size_of::<i32>())
    }

    /// The most pages that the kernels can address.
    pub(crate) fn most_pages(model: &Transformer<T>) -> usize {
        MAX_LENGTH / (2 * model.shape.key_heads * PAGE_SIZE)
    }

    /// A larger cache, whose first pages hold what this one's do.
    pub(crate) fn grown(&self, model: &Transformer<T>, pages: usize) -> Result<Self> {
        let (larger, kept) = (Self::new(model, pages)?, 0..self.slots());
        copy(&model.device, &mut larger.by_head()?.slice(3, kept.clone())?, &self.by_head()?)?;
        copy(&model.device, &mut larger.history.slice(0, kept)?, &self.history)?;
        Ok(larger)
    }

    pub(crate) fn slots(&self) -> usize {
        self.history.shape()[0]
    }

    /// A layer's keys and its values, each (heads, slots, a head's width).
    pub(super) fn layer(&self, index: usize) -> Result<(Tensor<T>, Tensor<T>)> {
        let layer = self.by_head()?.select(0, index)?;
        Ok((layer.select(0, 0)?, layer.select(0, 1)?))
    }

    fn by_head(&self) -> Result<Tensor<T>> {
        self.rows.split(1, [2 * self.heads, self.slots()])?.split(1, [2, self.heads])
    }
}
