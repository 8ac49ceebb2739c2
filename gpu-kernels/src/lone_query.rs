//! Attention for one query, over cached keys a tile at a time and then its own.

use tile_dsl::{One, OnlineSoftmax, Reducible, Span, Tile};

/// A query's weighted sum of the values so far.
pub struct LoneQuery<D: Reducible> {
    head: Span<D>,
    softmax: OnlineSoftmax<One>,
    sum: Tile<One, D>,
}

impl<D: Reducible> LoneQuery<D> {
    #[inline(always)]
    pub fn new(head: Span<D>, scale: f32) -> Self {
        Self { head, softmax: OnlineSoftmax::new(scale), sum: Tile::zero() }
    }

    /// Takes in a tile of the cache.
    #[inline(always)]
    pub fn push<S: Reducible>(&mut self, q: Tile<One, D>, keys: Tile<S, D>, values: Tile<S, D>, along: Span<S>) {
        let (weights, decay) = self.softmax.push((keys * q).sum(self.head).t(), along);
        self.sum = self.sum * decay + (weights.t() * values).sum(along);
    }

    /// Takes in the query's own key and value, and returns the result.
    #[inline(always)]
    pub fn finish(mut self, q: Tile<One, D>, k: Tile<One, D>, v: Tile<One, D>) -> Tile<One, D> {
        let (weight, decay) = self.softmax.push_one((q * k).sum(self.head));
        self.softmax.normalise(self.sum * decay + v * weight)
    }
}
