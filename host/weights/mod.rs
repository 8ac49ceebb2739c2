//! Where a model's weights come from: a checkpoint's files, or a seed.

mod convert;
mod file;
mod mapped;
mod quantise;
mod random;

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use tile_dsl::Float;

use crate::error::Result;

pub(crate) use mapped::MappedWeights;
pub(crate) use quantise::{Quantised, quantise};
pub use random::RandomWeights;

/// A type that a source's tensors are read as.
pub trait Weight: Float {
    /// Rounds `values` into `weights`, which is as long, with vector instructions where the processor has them.
    fn round(weights: &mut [Self], values: &[f32]);
}

impl Weight for f16 {
    fn round(weights: &mut [Self], values: &[f32]) {
        weights.convert_from_f32_slice(values);
    }
}

impl Weight for bf16 {
    fn round(weights: &mut [Self], values: &[f32]) {
        weights.convert_from_f32_slice(values);
    }
}

impl Weight for f32 {
    fn round(weights: &mut [Self], values: &[f32]) {
        weights.copy_from_slice(values);
    }
}

/// Supplies tensors by name, one at a time, so that the host never holds a second copy of a model.
pub trait WeightSource {
    /// Whether there is a tensor of this name.
    fn contains(&self, name: &str) -> bool;

    /// A tensor's elements in row-major order.
    fn read<T: Weight>(&self, name: &str, shape: &[usize]) -> Result<Vec<T>>;

    /// The row-major elements of a matrix of `shape`, which checkpoints store as its transpose.
    fn read_transposed<T: Weight>(&self, name: &str, shape: [usize; 2]) -> Result<Vec<T>>;
}
