//! The tables that say which blocks of a sparse loop are present.

use tile_runtime::{Device, Result, Tensor};

use super::{Array, Placement};

/// A bit for each block, among words of all ones, so that a read beyond the table brings in a block.
pub struct BlockTable(Array<i32>);

impl BlockTable {
    /// A table whose last axis counts words. `present` is asked about each row, in row-major order, and each block.
    pub fn new(
        device: &Device,
        shape: &[usize],
        at: Placement,
        mut present: impl FnMut(usize, usize) -> bool,
    ) -> Result<Self> {
        let width = shape[shape.len() - 1];
        let word = |place: usize| {
            let bits = (0..32).filter(|bit| present(place / width, place % width * 32 + bit));
            f64::from(bits.fold(0, |word: i32, bit| word | 1 << bit))
        };
        let words: Vec<f64> = (0..shape.iter().product()).map(word).collect();
        Array::among(-1.0, device, shape, at, &words).map(Self)
    }

    /// What a kernel is given.
    pub fn tensor(&self) -> &Tensor<i32> {
        &self.0.tensor
    }

    /// Whether `row` of one of the table's matrices has `block`. Beyond the matrix, none is present.
    pub fn has(&self, matrix: usize, row: usize, block: usize) -> bool {
        let shape = self.0.tensor.shape();
        let rows = shape[shape.len() - 2];
        let is_set = |&word: &f64| word as i32 >> (block % 32) & 1 == 1;
        row < rows && self.0.row(matrix * rows + row).get(block / 32).is_some_and(is_set)
    }
}
