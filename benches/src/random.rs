//! Normal random data. Zeros would flatter every side: the data's bits move the power draw, and so the clock.

use rand::seq::index::sample;
use rand_distr::{Distribution, StandardNormal};
use tile_dsl::{Float, bf16};
use tile_runtime::{Device, Error, Tensor};

/// Fresh values with mean zero and the given standard deviation.
pub fn normal<T: Float>(count: usize, deviation: f32) -> Vec<T> {
    StandardNormal.sample_iter(rand::rng()).take(count).map(|draw: f32| T::narrow(draw * deviation)).collect()
}

/// A matrix whose values repeat, so that one of any size takes little time and host memory.
pub struct Matrix {
    pub shape: [usize; 2],
    /// Two periods, so that every row is a slice. bf16 holds the 8-bit types' values exactly.
    values: Vec<bf16>,
}

/// Four times a prime, so that no two rows are alike and a 2:4 pattern stays aligned.
const PERIOD: usize = 4 * 262_147;

impl Matrix {
    /// Normal values, rounded to `T`.
    pub fn normal<T: Float>(shape: [usize; 2], deviation: f32) -> Self {
        Self { shape, values: converted::<T, _>(&normal(PERIOD, deviation)).repeat(2) }
    }

    /// Zeroes two of every four values, at random.
    pub fn pruned(mut self) -> Self {
        self.values.truncate(PERIOD);
        for four in self.values.chunks_mut(4) {
            sample(&mut rand::rng(), 4, 2).into_iter().for_each(|place| four[place] = bf16::ZERO);
        }
        Self { values: self.values.repeat(2), ..self }
    }

    pub fn row(&self, row: usize) -> &[bf16] {
        &self.values[self.start(row)..][..self.shape[1]]
    }

    pub fn to_vec(&self) -> Vec<bf16> {
        (0..self.shape[0]).map(|row| self.row(row)).collect::<Vec<_>>().concat()
    }

    pub fn upload<T: Float>(&self, device: &Device) -> Result<Tensor<T>, Error> {
        let ([rows, columns], tensor, values) = (self.shape, device.zeros(&self.shape)?, converted(&self.values));
        let step = PERIOD / columns;
        for first in (0..rows).step_by(step) {
            let count = step.min(rows - first);
            tensor.slice(0, first..first + count)?.write(&values[self.start(first)..][..count * columns])?;
        }
        Ok(tensor)
    }

    fn start(&self, row: usize) -> usize {
        row * self.shape[1] % PERIOD
    }
}

fn converted<From: Float, To: Float>(values: &[From]) -> Vec<To> {
    values.iter().map(|value| To::narrow(value.widen())).collect()
}
