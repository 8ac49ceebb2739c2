//! Matrices with at most two nonzeros in each four.

use std::ops::Range;

use rayon::prelude::*;
use tile_dsl::launch::{pack_sparse_row, sparse_row_words};
use tile_dsl::{Float, Sparse, Storage, f16};

use super::{Tensor, View};
use crate::{Device, Error, Result};

impl Device {
    /// Packs a 2:4 matrix of `f16` or `bf16`, given in row-major order, for the sparse tensor cores. It never prunes.
    ///
    /// # Errors
    /// [`Error::NotSparse`] if an aligned four of a row has over two nonzeros.
    pub fn sparse<T: Float>(&self, shape: [usize; 2], values: &[T]) -> Result<Tensor<Sparse<T>>>
    where
        Sparse<T>: Storage,
    {
        let [rows, columns] = shape;
        if rows.checked_mul(columns) != Some(values.len()) {
            return Err(Error::ValueCount { shape: shape.to_vec(), count: values.len() });
        }
        let words = if values.is_empty() { 0 } else { sparse_row_words(columns) };
        let mut packed = vec![0; rows * words];
        let lines = values.par_chunks(columns.max(1)).zip(packed.par_chunks_mut(words.max(1))).enumerate();
        let refusal = lines.find_map_first(|(row, (values, packed))| {
            pack_sparse_row(values, packed).err().map(|column| Error::NotSparse { row, column })
        });
        refusal.map_or(Ok(()), Err)?;

        let packed: Vec<_> = packed.into_iter().map(f16::from_bits).collect();
        let View { buffer, layout, .. } = self.tensor(&[rows, words], &packed)?.view;
        Ok(Tensor::new(buffer, layout.unpacked(columns)))
    }

    /// Whether a product with a [`Sparse`] matrix can be faster here than with the dense one. It is right everywhere.
    pub fn multiplies_sparse(&self) -> bool {
        self.0.backend.target().is_hopper()
    }
}

impl<T> Tensor<Sparse<T>> {
    /// The view that keeps these rows.
    pub fn rows(&self, range: Range<usize>) -> Result<Self> {
        Ok(self.with(self.view.layout.slice(0, range)?))
    }
}
