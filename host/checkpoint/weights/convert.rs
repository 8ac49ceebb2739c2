//! Turns a file's little-endian elements, at any alignment, into weights.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use rayon::prelude::*;

use super::Weight;

/// The side of the squares that a matrix is transposed in. One square of `f32` fits the first-level cache.
const SIDE: usize = 64;

/// A type that a file's tensors can have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::checkpoint) enum Stored {
    F32,
    F16,
    Bf16,
}

impl Stored {
    pub fn size(self) -> usize {
        if matches!(self, Self::F32) { 4 } else { 2 }
    }

    /// Fills `weights` with the elements that `bytes` hold.
    pub fn convert<T: Weight>(self, bytes: &[u8], weights: &mut [T]) {
        let mut values = [0.0; SIDE];
        for (weights, bytes) in weights.chunks_mut(SIDE).zip(bytes.chunks(SIDE * self.size())) {
            self.widen(bytes, &mut values);
            T::round(weights, &values[..weights.len()]);
        }
    }

    /// The matrix with so many `columns` whose transpose `bytes` hold.
    pub fn transposed<T: Weight>(self, bytes: &[u8], columns: usize) -> Vec<T> {
        let mut weights = vec![T::default(); bytes.len() / self.size()];
        let pitch = bytes.len() / columns;
        weights.par_chunks_mut(SIDE * columns).enumerate().for_each(|(band, weights)| {
            let mut square = [[0.0; SIDE]; SIDE];
            for left in (0..columns).step_by(SIDE) {
                for (column, bytes) in square.iter_mut().zip(bytes[left * pitch..].chunks(pitch)) {
                    self.widen(&bytes[band * SIDE * self.size()..], column);
                }
                let width = SIDE.min(columns - left);
                for (index, row) in weights.chunks_mut(columns).enumerate() {
                    let values: [f32; SIDE] = std::array::from_fn(|column| square[column][index]);
                    T::round(&mut row[left..left + width], &values[..width]);
                }
            }
        });
        weights
    }

    /// Reads the first elements of `bytes`, as far as there are any.
    fn widen(self, bytes: &[u8], values: &mut [f32; SIDE]) {
        fn fill<E, const N: usize>(elements: &mut [E], bytes: &[u8], read: impl Fn([u8; N]) -> E) {
            elements.iter_mut().zip(bytes.as_chunks().0).for_each(|(element, &bytes)| *element = read(bytes));
        }
        match self {
            Self::F32 => fill(values, bytes, f32::from_le_bytes),
            Self::Bf16 => fill(values, bytes, |bytes| bf16::from_le_bytes(bytes).to_f32()),
            // Only a whole slice of these is converted with vector instructions.
            Self::F16 => {
                let mut halves = [f16::ZERO; SIDE];
                fill(&mut halves, bytes, f16::from_le_bytes);
                halves.convert_to_f32_slice(values);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn converts_ragged_matrices_from_unaligned_bytes() {
        for (rows, columns) in [(1, 1), (63, 65), (64, 64), (131, 7), (5, 129)] {
            let stored: Vec<f32> = (0..rows * columns).map(|index| (index % 251) as f32).collect();
            let transposed = (0..stored.len()).map(|index| stored[index % columns * rows + index / columns]);
            let transposed: Vec<f32> = transposed.collect();
            for kind in [Stored::F32, Stored::F16, Stored::Bf16] {
                let spelt = stored.iter().flat_map(|&value| match kind {
                    Stored::F32 => value.to_le_bytes().to_vec(),
                    Stored::F16 => f16::from_f32(value).to_le_bytes().to_vec(),
                    Stored::Bf16 => bf16::from_f32(value).to_le_bytes().to_vec(),
                });
                let (bytes, mut same) = ([0].into_iter().chain(spelt).collect::<Vec<u8>>(), vec![0.0; stored.len()]);
                kind.convert(&bytes[1..], &mut same);
                assert_eq!(same, stored);
                assert_eq!(kind.transposed::<f32>(&bytes[1..], columns), transposed);
            }
        }
    }
}
