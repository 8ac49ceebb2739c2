//! The matrices of products, dense, sparse or packed, so that one test serves all.

use rand::{Rng, rngs::StdRng, seq::SliceRandom};
use tile_dsl::{Float, Sparse, Storage};
use tile_runtime::{Device, Result, Tensor};

use crate::{Array, Number, Placement};

/// An input of a product, and the values that it holds.
pub struct Matrix<W> {
    /// What a kernel is given.
    pub tensor: Tensor<W>,
    pub(crate) values: Vec<f64>,
    pub(crate) columns: usize,
}

impl<W> Matrix<W> {
    /// One row's values, after rounding and pruning.
    pub fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.columns..][..self.columns]
    }
}

impl<T: Number> From<Array<T>> for Matrix<T> {
    fn from(Array { tensor, values, .. }: Array<T>) -> Self {
        Self { columns: tensor.shape()[1], tensor, values }
    }
}

/// What a side of a product can hold.
pub trait Operand: Storage {
    /// A matrix among NaNs. A sparse one is pruned at random, and is a slice of rows unless it is placed alone.
    fn matrix(
        device: &Device,
        random: &mut StdRng,
        shape: [usize; 2],
        at: Placement,
        values: &[f64],
    ) -> Result<Matrix<Self>>;

    /// A matrix's rows as several matrices, one below another.
    fn stacked(_matrix: &Tensor<Self>, _lengths: [usize; 2]) -> Result<Tensor<Self>> {
        panic!("a tensor of {} has two axes", Self::TYPE)
    }
}

impl<T: Number> Operand for T {
    fn matrix(device: &Device, _: &mut StdRng, shape: [usize; 2], at: Placement, values: &[f64]) -> Result<Matrix<T>> {
        Array::input(device, &shape, at, values).map(Matrix::from)
    }

    fn stacked(matrix: &Tensor<T>, lengths: [usize; 2]) -> Result<Tensor<T>> {
        matrix.split(0, lengths)
    }
}

impl<T: Number + Float> Operand for Sparse<T>
where
    Self: Storage,
{
    fn matrix(
        device: &Device,
        random: &mut StdRng,
        [rows, columns]: [usize; 2],
        at: Placement,
        values: &[f64],
    ) -> Result<Matrix<Self>> {
        let margin = if at == Placement::Alone { 0 } else { random.random_range(1..=19) };
        let surround = vec![f64::NAN; margin * columns];
        let elements = pruned::<T>(random, &[&surround, values, &surround].concat(), columns);
        let tensor = device.sparse([rows + 2 * margin, columns], &elements)?.rows(margin..margin + rows)?;
        let values = elements[surround.len()..][..values.len()].iter().copied().map(T::to_f64).collect();
        Ok(Matrix { tensor, values, columns })
    }
}

/// Of each aligned four with over two nonzeros, keeps any two, or now and then one or none.
fn pruned<T: Number>(random: &mut StdRng, values: &[f64], columns: usize) -> Vec<T> {
    let mut elements: Vec<T> = values.iter().map(|&value| T::from_f64(value)).collect();
    for four in elements.chunks_mut(columns.max(1)).flat_map(|row| row.chunks_mut(4)) {
        let mut nonzeros: Vec<&mut T> = four.iter_mut().filter(|element| element.to_f64() != 0.0).collect();
        if nonzeros.len() > 2 {
            nonzeros.shuffle(random);
            let kept = random.random_range(0..8).min(2);
            nonzeros.into_iter().skip(kept).for_each(|element| *element = T::default());
        }
    }
    elements
}
