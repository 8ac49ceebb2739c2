//! A matrix times a vector or two, at the speed that memory delivers the matrix.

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
    unsafe { Level::best().run(Dot { w, x: [x], y: [y] }) }
}

/// `V` such products, which share the reading and widening of `w`. Each has the bits that it would have alone.
pub(super) struct Dot<'a, T, const V: usize> {
    pub w: Matrix<T>,
    pub x: [&'a [f32]; V],
    pub y: [&'a mut [f32]; V],
}

impl<T: Float, const V: usize> Job for Dot<'_, T, V> {
    #[inline(always)]
    unsafe fn run<L: Lanes>(self) {
        let w = self.w;
        let (x, mut y) = (self.x.map(|x| x[..w.columns].as_ptr()), self.y.map(|y| &mut y[..w.rows]));
        // Each stream walks its own share of the rows. Neighbouring rows share pages, and reading them in turn defeats
        // the hardware's prefetcher; software prefetch does not make up for it.
        let share = w.rows / STREAMS;
        for first in 0..share {
            let rows: [usize; STREAMS] = array::from_fn(|stream| first + stream * share);
            unsafe { dot_rows::<L, T, STREAMS, V>(w, rows, x, &mut y) };
        }
        for row in share * STREAMS..w.rows {
            unsafe { dot_rows::<L, T, 1, V>(w, [row], x, &mut y) };
        }
    }
}

/// Each of `x` must be as long as a row.
#[inline(always)]
unsafe fn dot_rows<L: Lanes, T: Float, const N: usize, const V: usize>(
    w: Matrix<T>,
    rows: [usize; N],
    x: [*const f32; V],
    y: &mut [&mut [f32]; V],
) {
    let line = LINE_BYTES / size_of::<T>();
    let whole = if w.column_stride == 1 { w.columns - w.columns % line } else { 0 };
    unsafe {
        let mut sums = [[L::splat(0.0); V]; N];
        for first in (0..whole).step_by(line) {
            for row in rows {
                prefetch(w.at(row, 0).wrapping_add(first).wrapping_byte_add(LEAD_BYTES));
            }
            for vector in 0..line / L::WIDTH {
                let column = first + vector * L::WIDTH;
                for (row, sums) in rows.into_iter().zip(&mut sums) {
                    let w = L::load(w.at(row, 0).add(column));
                    for (x, sum) in x.iter().zip(sums) {
                        *sum = w.mul_add(L::load(x.add(column)), *sum);
                    }
                }
            }
        }
        for column in (whole..w.columns).step_by(L::WIDTH) {
            for (vector, x) in x.iter().enumerate() {
                let x = L::load_some(x.add(column), 1, L::WIDTH.min(w.columns - column));
                for (row, sums) in rows.into_iter().zip(&mut sums) {
                    sums[vector] = w.load::<L>(row, column).mul_add(x, sums[vector]);
                }
            }
        }
        let mut totals = [[0.0; V]; N];
        for (total, sum) in totals.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
            *total = sum.sum();
        }
        for (row, totals) in rows.into_iter().zip(totals) {
            y.iter_mut().zip(totals).for_each(|(y, total)| y[row] = total);
        }
    }
}
