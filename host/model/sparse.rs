//! Packed copies of the matrices that a checkpoint already has as 2:4. Nothing is ever pruned.
//!
//! They are made once the dense model is on its device, when it is known what memory is to spare.

use std::ops::Range;
use std::sync::Arc;

use tile_runtime::{Device, Result, Tensor};

use super::band::Matrix;
use super::{Half, MOST_ROWS, Transformer};

/// Whether a product of `rows` with an (`outputs`, `inputs`) matrix that is 2:4 takes the sparse path.
pub type SparseRule = fn(rows: usize, outputs: usize, inputs: usize) -> bool;

/// Whether `rows` go faster through the packed copy of an (`outputs`, `inputs`) matrix than through the dense one, on
/// a device that multiplies sparse matrices. The sparse tensor cores only pay where arithmetic bounds the product.
pub fn sparse_is_faster(rows: usize, outputs: usize, inputs: usize) -> bool {
    // Their tiles are large, so a smaller result would leave most of the device idle.
    rows >= 256 && inputs >= 1536 && rows * outputs >= 1 << 21
}

/// A 2:4 matrix without its zeros, and when to use it.
#[derive(Clone)]
pub(super) struct SparseCopy<T: Half> {
    matrix: Tensor<T::Sparse>,
    rule: SparseRule,
}

impl<T: Half> SparseCopy<T> {
    /// Packs `dense`, if it is 2:4, a pass could use it, and it takes at most `spare_bytes`, which it then reduces.
    fn new(device: &Device, dense: &Tensor<T>, rule: SparseRule, spare_bytes: &mut usize) -> Result<Option<Self>> {
        let (outputs, inputs) = (dense.shape()[0], dense.shape()[1]);
        // Half of the values are kept, each with two bits for its place.
        let bytes = outputs * inputs * size_of::<T>() / 2 + outputs * inputs / 8;
        let pack = |rows| match T::sparse(device, [rows, inputs], &dense.slice(0, 0..rows)?.to_vec()?) {
            Err(tile_runtime::Error::NotSparse { .. }) => Ok(None),
            packed => packed.map(Some),
        };
        // A dense matrix gives itself away in its first row, and the rest is never read.
        if !rule(MOST_ROWS, outputs, inputs) || bytes > *spare_bytes || pack(1)?.is_none() {
            return Ok(None);
        }
        Ok(pack(outputs)?.map(|matrix| Self { matrix, rule }).inspect(|_| *spare_bytes -= bytes))
    }

    pub fn outputs(&self, range: Range<usize>) -> Result<Self> {
        Ok(Self { matrix: T::rows(&self.matrix, range)?, rule: self.rule })
    }

    /// The matrix, if it is the one to multiply `x` by.
    pub fn matrix_for(&self, x: &Tensor<T>) -> Option<&Tensor<T::Sparse>> {
        let (&inputs, rows) = x.shape().split_last()?;
        (self.rule)(rows.iter().product(), self.matrix.shape()[0], inputs).then_some(&self.matrix)
    }
}

impl<T: Half> Transformer<T> {
    /// Adds packed copies of the layers' 16-bit matrices that are 2:4, but not of experts, as far as `spare_bytes` go.
    /// Passes use them where `rule` says.
    pub fn pack_sparse(&mut self, rule: SparseRule, mut spare_bytes: usize) -> Result<()> {
        for layer in Arc::make_mut(&mut self.layers) {
            let mlp = [&mut layer.up, &mut layer.down].into_iter().filter(|_| layer.router.is_none());
            for band in [&mut layer.qkv, &mut layer.attention_out].into_iter().chain(mlp).flat_map(|it| &mut it.bands) {
                if let Matrix::Wide(dense) = &band.matrix {
                    band.sparse = SparseCopy::new(&self.device, dense, rule, &mut spare_bytes)?;
                }
            }
        }
        Ok(())
    }
}
