//! Copies parts of a product's operands to `f32`, in the order that its inner loop reads them.

use super::cache::prefetch;
use super::lanes::{Lanes, MAX_WIDTH};
use super::level::Job;
use super::matrix::Matrix;
use crate::Float;

/// The most steps along a product's inner axis that are packed at once.
pub(super) const DEPTH: usize = 256;

/// Copies rows to lie [`DEPTH`] apart, each padded to a whole vector. Only a lone row may be longer than that.
pub(super) struct PackRows<T> {
    pub from: Matrix<T>,
    pub to: *mut f32,
}

impl<T: Float> Job for PackRows<T> {
    #[inline(always)]
    unsafe fn run<L: Lanes>(self) {
        for row in 0..self.from.rows {
            for column in (0..self.from.columns).step_by(L::WIDTH) {
                unsafe { self.from.load::<L>(row, column).store(self.to.add(row * DEPTH + column)) };
            }
        }
    }
}

/// Cuts a matrix of at most [`DEPTH`] rows into dense panels, as wide as a block of sums and padded with zeros.
/// The panel that starts with column `c` goes to `to + c * DEPTH`.
pub(super) struct PackPanels<T> {
    pub from: Matrix<T>,
    pub to: *mut f32,
}

impl<T: Float> Job for PackPanels<T> {
    #[inline(always)]
    unsafe fn run<L: Lanes>(self) {
        let (from, width) = (self.from, L::BLOCK_VECTORS * L::WIDTH);
        for column in (0..from.columns.next_multiple_of(width)).step_by(L::WIDTH) {
            unsafe {
                let to = self.to.add((column - column % width) * DEPTH + column % width);
                let mut row = 0;
                if from.row_stride == 1 && column + L::WIDTH <= from.columns {
                    while row + L::WIDTH <= from.rows {
                        transpose_square::<L, T>(from.at(row, column), from.column_stride, to.add(row * width), width);
                        row += L::WIDTH;
                    }
                }
                for row in row..from.rows {
                    from.load::<L>(row, column).store(to.add(row * width));
                }
            }
        }
    }
}

/// Writes the transpose of `WIDTH` vectors. Each round of interleaving moves one bit of the index from row to lane.
#[inline(always)]
unsafe fn transpose_square<L: Lanes, T: Float>(from: *const T, from_stride: usize, to: *mut f32, to_stride: usize) {
    unsafe {
        let mut vectors = [L::splat(0.0); MAX_WIDTH];
        for (index, vector) in vectors[..L::WIDTH].iter_mut().enumerate() {
            let address = from.add(index * from_stride);
            // The same place in the columns that are packed next.
            prefetch(address.wrapping_add(L::WIDTH * from_stride));
            *vector = L::load(address);
        }
        for _ in 0..L::WIDTH.ilog2() {
            let before = vectors;
            for index in 0..L::WIDTH / 2 {
                [vectors[2 * index], vectors[2 * index + 1]] = before[index].interleave(before[index + L::WIDTH / 2]);
            }
        }
        for (index, vector) in vectors[..L::WIDTH].iter().enumerate() {
            vector.store(to.add(index * to_stride));
        }
    }
}
