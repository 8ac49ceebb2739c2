//! Turns a file's little-endian elements, at any alignment, into weights.

use rayon::prelude::*;

use super::Weight;

/// The side of the squares that a matrix is transposed in. One square of `f32` fits the first-level cache.
const SIDE: usize = 64;

/// How a tensor is stored, compared with how it is wanted.
#[derive(Clone, Copy)]
pub(super) enum Layout {
    Same,
    /// The file has the transpose of a matrix with this many columns.
    Transposed {
        columns: usize,
    },
}

/// Converts `bytes`, which hold elements of `N` bytes that `widen` reads.
pub(super) fn convert<T: Weight, const N: usize>(
    bytes: &[u8],
    layout: Layout,
    widen: impl Fn([u8; N]) -> f32 + Sync,
) -> Vec<T> {
    let (stored, _) = bytes.as_chunks::<N>();
    let mut weights = vec![T::default(); stored.len()];
    match layout {
        Layout::Same => copy(&mut weights, stored, widen),
        Layout::Transposed { columns } => transpose(&mut weights, stored, columns, widen),
    }
    weights
}

fn copy<T: Weight, S: Copy + Sync>(weights: &mut [T], stored: &[S], widen: impl Fn(S) -> f32 + Sync) {
    weights.par_chunks_mut(SIDE * SIDE).zip(stored.par_chunks(SIDE * SIDE)).for_each(|(weights, stored)| {
        let mut values = [0.0; SIDE * SIDE];
        for (value, &element) in values.iter_mut().zip(stored) {
            *value = widen(element);
        }
        T::round(weights, &values[..stored.len()]);
    });
}

fn transpose<T: Weight, S: Copy + Sync>(
    weights: &mut [T],
    stored: &[S],
    columns: usize,
    widen: impl Fn(S) -> f32 + Sync,
) {
    let rows = stored.len() / columns;
    weights.par_chunks_mut(SIDE * columns).enumerate().for_each(|(band, weights)| {
        let mut square = [[0.0; SIDE]; SIDE];
        for left in (0..columns).step_by(SIDE) {
            let width = SIDE.min(columns - left);
            for (column, stored) in stored[left * rows..].chunks(rows).take(width).enumerate() {
                for (values, &element) in square.iter_mut().zip(&stored[band * SIDE..]) {
                    values[column] = widen(element);
                }
            }
            for (row, values) in weights.chunks_mut(columns).zip(&square) {
                T::round(&mut row[left..left + width], &values[..width]);
            }
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn converts_ragged_matrices_from_unaligned_bytes() {
        for (rows, columns) in [(1, 1), (63, 65), (64, 64), (131, 7), (5, 129)] {
            let stored: Vec<f32> = (0..rows * columns).map(|index| index as f32).collect();
            let bytes: Vec<u8> = [0].into_iter().chain(stored.iter().flat_map(|value| value.to_le_bytes())).collect();
            let read = |layout| convert::<f32, 4>(&bytes[1..], layout, f32::from_le_bytes);

            let transposed = (0..stored.len()).map(|index| stored[index % columns * rows + index / columns]);
            assert_eq!(read(Layout::Transposed { columns }), transposed.collect::<Vec<_>>());
            assert_eq!(read(Layout::Same), stored);
        }
    }
}
