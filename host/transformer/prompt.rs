//! The prompts that a pass takes: B sequences of T tokens.

use std::ops::Range;

use tile_dsl::Element;
use tile_runtime::Tensor;

use crate::error::Result;

/// Prompts of one length, and their place in the caches.
pub(super) struct Prompt {
    /// The sequences that they belong to.
    pub slots: Range<usize>,
    /// The positions that the tokens take.
    pub span: Range<usize>,
    /// The tokens, a sequence after another. It has room for the longest prompts.
    pub tokens: Tensor<i32>,
    /// The position of each prompt's first token, and in a second row of its last.
    pub ends: Tensor<i32>,
}

impl Prompt {
    pub fn rows(&self) -> usize {
        self.slots.len() * self.span.len()
    }

    pub fn first(&self) -> Result<Tensor<i32>> {
        Ok(self.ends.select(0, 0)?.slice(0, 0..self.slots.len())?)
    }

    pub fn last(&self) -> Result<Tensor<i32>> {
        Ok(self.ends.select(0, 1)?.slice(0, 0..self.slots.len())?)
    }

    /// Of a tensor with a row for each token, each prompt's last.
    pub fn last_rows<E: Element>(&self, tensor: &Tensor<E>) -> Result<Tensor<E>> {
        Ok(self.by_sequence(tensor)?.select(1, self.span.len() - 1)?)
    }

    /// Sees the first B * T rows of a tensor as (B, T, ..).
    pub fn by_sequence<E: Element>(&self, tensor: &Tensor<E>) -> Result<Tensor<E>> {
        Ok(tensor.slice(0, 0..self.rows())?.split(0, [self.slots.len(), self.span.len()])?)
    }
}
