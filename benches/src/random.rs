//! Normal random data. Zeros would flatter every side: the data's bits move the power draw, and so the clock.

use rand_distr::{Distribution, StandardNormal};
use tile_dsl::{Float, bf16};

/// Fresh values with mean zero and the given standard deviation.
pub fn normal<T: Float>(count: usize, deviation: f32) -> Vec<T> {
    StandardNormal.sample_iter(rand::rng()).take(count).map(|draw: f32| T::narrow(draw * deviation)).collect()
}

/// An endless run of normal values that repeats, so that a tensor of any size takes little time and host memory.
pub struct Noise {
    /// Two periods, so that every window is a slice.
    values: Vec<bf16>,
}

impl Noise {
    /// A prime, so that no two rows of a matrix are alike.
    pub const PERIOD: usize = 1_000_003;

    pub fn new(deviation: f32) -> Self {
        Self { values: normal(Self::PERIOD, deviation).repeat(2) }
    }

    /// Up to a period's values, from the one at `start`.
    pub fn window(&self, start: usize, count: usize) -> &[bf16] {
        &self.values[start % Self::PERIOD..][..count]
    }
}
