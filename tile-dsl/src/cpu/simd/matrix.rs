//! A strided matrix in memory.

use super::lanes::Lanes;
use crate::Float;

/// Element `[r, c]` lies `r * row_stride + c * column_stride` elements after `address`.
#[derive(Clone, Copy)]
pub struct Matrix<T> {
    pub address: *const T,
    pub rows: usize,
    pub columns: usize,
    pub row_stride: usize,
    pub column_stride: usize,
}

impl<T: Float> Matrix<T> {
    #[inline(always)]
    pub(super) fn at(self, row: usize, column: usize) -> *const T {
        self.address.wrapping_add(row * self.row_stride + column * self.column_stride)
    }

    /// The part that starts at `[row, column]`, and has at most `[rows, columns]`.
    #[inline(always)]
    pub fn window(self, [row, column]: [usize; 2], [rows, columns]: [usize; 2]) -> Self {
        Self {
            address: self.at(row, column),
            rows: rows.min(self.rows.saturating_sub(row)),
            columns: columns.min(self.columns.saturating_sub(column)),
            ..self
        }
    }

    #[inline(always)]
    pub fn transposed(self) -> Self {
        let Self { address, rows, columns, row_stride, column_stride } = self;
        Self { address, rows: columns, columns: rows, row_stride: column_stride, column_stride: row_stride }
    }

    /// A vector from `[row, column]` along the row, with zeros past its end. The row must be readable.
    #[inline(always)]
    pub(super) unsafe fn load<L: Lanes>(self, row: usize, column: usize) -> L {
        let count = self.columns.saturating_sub(column);
        unsafe {
            if self.column_stride == 1 && count >= L::WIDTH {
                L::load(self.at(row, column))
            } else {
                L::load_some(self.at(row, column), self.column_stride, count.min(L::WIDTH))
            }
        }
    }
}
