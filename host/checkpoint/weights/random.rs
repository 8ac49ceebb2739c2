//! Seeded random weights, for measuring and testing models of any shape without a checkpoint.

use rayon::prelude::*;

use super::{Weight, WeightSource};
use crate::error::Result;

const CHUNK: usize = 4096;

/// Weights that depend only on the seed, the tensor's name and the element's place.
///
/// They are scaled to keep activations, attention scores and logits near 1 at any width.
#[derive(Clone, Copy, Debug)]
pub struct RandomWeights {
    /// Selects the model.
    pub seed: u64,
}

impl WeightSource for RandomWeights {
    fn contains(&self, _name: &str) -> bool {
        true
    }

    fn read<T: Weight>(&self, name: &str, shape: &[usize], start: usize, weights: &mut [T]) -> Result<()> {
        let (mean, radius) = match shape {
            // A uniform variable's variance is a third of its radius squared.
            [.., _, inputs] => (0.0, (3.0 / *inputs as f32).sqrt()),
            _ if name.ends_with("bias") => (0.0, 0.2),
            _ => (1.0, 0.2),
        };
        let stream = name.bytes().fold(self.seed, |state, byte| splitmix(state, byte.into()));
        for (first, weights) in (start..).step_by(CHUNK).zip(weights.chunks_mut(CHUNK)) {
            let values: [f32; CHUNK] = std::array::from_fn(|index| {
                let bits = splitmix(stream, (first + index) as u64);
                mean + radius * (bits as i32 as f32 / i32::MAX as f32)
            });
            T::round(weights, &values[..weights.len()]);
        }
        Ok(())
    }

    fn read_transposed<T: Weight>(&self, name: &str, shape @ [rows, columns]: [usize; 2]) -> Result<Vec<T>> {
        let mut weights = vec![T::default(); rows * columns];
        let chunks = weights.par_chunks_mut(CHUNK).enumerate();
        chunks.try_for_each(|(chunk, weights)| self.read(name, &shape, chunk * CHUNK, weights))?;
        Ok(weights)
    }
}

/// Output number `index` of the SplitMix64 generator, which needs none of the outputs before it.
fn splitmix(seed: u64, index: u64) -> u64 {
    let bits = seed.wrapping_add((index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}
