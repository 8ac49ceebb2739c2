//! Matrices with at most two nonzeros in each four.

use std::{marker::PhantomData, ops::Range, sync::Arc};

use rayon::prelude::*;
use tile_dsl::launch::{pack_sparse_row, sparse_row_words};
use tile_dsl::{Float, Sparse, Storage};

use super::{Buffer, Layout, Rows, Tensor, View};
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
        self.0.captures.forbid("write a tensor")?;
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

        let (stored, bytes) = Layout::padded(&[rows, words], size_of::<T>())?;
        let buffer = Arc::new(Buffer::zeros(self, bytes)?);
        // SAFETY: the layout is the buffer's, and there is a word for each of its elements.
        unsafe { buffer.memory.write(&Rows::new(&stored, size_of::<T>()), packed.as_ptr().cast())? };
        let view = View { buffer, layout: stored.unpacked(columns), element: Sparse::<T>::TYPE };
        Ok(Tensor { view, element: PhantomData })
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
