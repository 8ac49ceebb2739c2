//! A matrix times a vector, at the speed that memory delivers the matrix.

use core::array;

use super::cache::{LINE_BYTES, prefetch};
use super::lanes::Lanes;
use super::level::{Job, Level};
use super::matrix::Matrix;
use crate::Float;

/// Rows taken together, so that their sums hide each other's latency.
const STREAMS: usize = 4;
/// How far ahead of itself each stream asks for a line.
const LEAD_BYTES: usize = 512;

/// Sets `y[r]` to the sum over `c` of `w[r, c] * x[c]`, for each row of `w`, which must be readable.
pub unsafe fn dot<T: Float>(w: Matrix<T>, x: &[f32], y: &mut [f32]) {
    unsafe { Level::best().run(Dot { w, x, y }) }
}

pub(super) struct Dot<'a, T> {
    pub w: Matrix<T>,
    pub x: &'a [f32],
    pub y: &'a mut [f32],
}

impl<T: Float> Job for Dot<'_, T> {
    #[inline(always)]
    unsafe fn run<L: Lanes>(self) {
        let (w, x, y) = (self.w, &self.x[..self.w.columns], &mut self.y[..self.w.rows]);
        // Each stream walks its own share of the rows. Neighbouring rows share pages, and reading them in turn defeats
        // the hardware's prefetcher; software prefetch does not make up for it.
        let share = w.rows / STREAMS;
        for first in 0..share {
            let rows: [usize; STREAMS] = array::from_fn(|stream| first + stream * share);
            for (row, product) in rows.into_iter().zip(unsafe { dot_rows::<L, T, STREAMS>(w, rows, x) }) {
                y[row] = product;
            }
        }
        for (row, y) in y.iter_mut().enumerate().skip(share * STREAMS) {
            [*y] = unsafe { dot_rows::<L, T, 1>(w, [row], x) };
        }
    }
}

#[inline(always)]
unsafe fn dot_rows<L: Lanes, T: Float, const N: usize>(w: Matrix<T>, rows: [usize; N], x: &[f32]) -> [f32; N] {
    let line = LINE_BYTES / size_of::<T>();
    let whole = if w.column_stride == 1 { x.len() - x.len() % line } else { 0 };
    unsafe {
        let mut sums = [L::splat(0.0); N];
        for first in (0..whole).step_by(line) {
            for row in rows {
                prefetch(w.at(row, 0).wrapping_add(first).wrapping_byte_add(LEAD_BYTES));
            }
            for vector in 0..line / L::WIDTH {
                let column = first + vector * L::WIDTH;
                let x = L::load(x.as_ptr().add(column));
                for (row, sum) in rows.into_iter().zip(&mut sums) {
                    *sum = L::load(w.at(row, 0).add(column)).mul_add(x, *sum);
                }
            }
        }
        for column in (whole..x.len()).step_by(L::WIDTH) {
            let x = L::load_some(x.as_ptr().add(column), 1, L::WIDTH.min(x.len() - column));
            for (row, sum) in rows.into_iter().zip(&mut sums) {
                *sum = w.load::<L>(row, column).mul_add(x, *sum);
            }
        }
        let mut totals = [0.0; N];
        for (total, sum) in totals.iter_mut().zip(sums) {
            *total = sum.sum();
        }
        totals
    }
}
