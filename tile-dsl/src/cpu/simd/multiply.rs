//! The matrix product.
//!
//! Panels of `b` are packed once and stay in the second-level cache. A strip of `a`'s rows stays in the first, and a
//! block of sums, a strip high and a panel wide, stays in registers.

use core::mem::MaybeUninit;
use core::{array, slice};

use super::dot::Dot;
use super::lanes::Lanes;
use super::level::{Job, Level};
use super::matrix::Matrix;
use super::pack::{DEPTH, PackPanels, PackRows};
use crate::Float;

const STRIP_ROWS: usize = 6;
/// The most columns of `b` that are packed at once: a whole number of panels at every level.
const COLUMNS: usize = 128;
/// The largest [`Lanes::BLOCK_VECTORS`].
const MAX_BLOCK_VECTORS: usize = 4;
/// Up to this many rows of `a`, reading `b` once for each two costs less than transposing it.
const FEW_ROWS: usize = 8;
/// That path goes this many times deeper, so that it reads most `b` in the order that they lie in memory.
const DOT_RUNS: usize = 16;

/// Room for `N` packed runs, on cache lines of its own.
#[repr(align(64))]
struct Packed<const N: usize>([[f32; DEPTH]; N]);

/// Adds the product of `a` and `b` to the `a.rows` by `b.columns` sums at `sum`, whose rows lie `sum_stride` apart.
///
/// `a` must have as many columns as `b` has rows. Both must be readable, and apart from the sums.
#[inline(never)]
pub unsafe fn multiply_add<A: Float, B: Float>(a: Matrix<A>, b: Matrix<B>, sum: *mut f32, sum_stride: usize) {
    unsafe { multiply_add_at(Level::best(), a, b, sum, sum_stride) }
}

pub(super) unsafe fn multiply_add_at<A: Float, B: Float>(
    level: Level,
    a: Matrix<A>,
    b: Matrix<B>,
    sum: *mut f32,
    sum_stride: usize,
) {
    debug_assert_eq!(a.columns, b.rows);
    let few_rows = a.rows <= FEW_ROWS && b.row_stride == 1;
    let depth = if few_rows { DOT_RUNS * DEPTH } else { DEPTH };
    for column in (0..b.columns).step_by(COLUMNS) {
        for step in (0..a.columns).step_by(depth) {
            let (a, b) = (a.window([0, step], [a.rows, depth]), b.window([step, column], [depth, COLUMNS]));
            let sum = sum.wrapping_add(column);
            if few_rows {
                unsafe { by_rows(level, a, b, sum, sum_stride) };
            } else {
                unsafe { by_strips(level, a, b, sum, sum_stride) };
            }
        }
    }
}

/// For a `b` of at most `DOT_RUNS * DEPTH` by `COLUMNS`.
unsafe fn by_rows<A: Float, B: Float>(level: Level, a: Matrix<A>, b: Matrix<B>, sum: *mut f32, sum_stride: usize) {
    for row in (0..a.rows).step_by(2) {
        let (a, sum) = (a.window([row, 0], [2, a.columns]), sum.wrapping_add(row * sum_stride));
        match a.rows {
            1 => unsafe { add_dots::<A, B, 1>(level, a, b, sum, sum_stride) },
            _ => unsafe { add_dots::<A, B, 2>(level, a, b, sum, sum_stride) },
        }
    }
}

/// For an `a` of `ROWS` rows.
unsafe fn add_dots<A: Float, B: Float, const ROWS: usize>(
    level: Level,
    a: Matrix<A>,
    b: Matrix<B>,
    sum: *mut f32,
    sum_stride: usize,
) {
    let mut packed = MaybeUninit::<[Packed<DOT_RUNS>; ROWS]>::uninit();
    let (packed, mut products) = (packed.as_mut_ptr().cast::<Packed<DOT_RUNS>>(), [[0.0; COLUMNS]; ROWS]);
    let x = array::from_fn(|row| unsafe {
        let to = packed.add(row).cast();
        level.run(PackRows { from: a.window([row, 0], [1, a.columns]), to });
        slice::from_raw_parts(to, a.columns)
    });
    unsafe { level.run(Dot { w: b.transposed(), x, y: products.each_mut().map(|row| &mut row[..]) }) };
    for (row, products) in products.iter().enumerate() {
        let sums = unsafe { slice::from_raw_parts_mut(sum.add(row * sum_stride), b.columns) };
        for (sum, product) in sums.iter_mut().zip(products) {
            *sum += product;
        }
    }
}

/// For a `b` of at most `DEPTH` by `COLUMNS`.
unsafe fn by_strips<A: Float, B: Float>(level: Level, a: Matrix<A>, b: Matrix<B>, sum: *mut f32, sum_stride: usize) {
    let mut strip = MaybeUninit::<Packed<STRIP_ROWS>>::uninit();
    let mut panels = MaybeUninit::<Packed<COLUMNS>>::uninit();
    let (strip, panels) = (strip.as_mut_ptr().cast(), panels.as_mut_ptr().cast());
    unsafe {
        level.run(PackPanels { from: b, to: panels });
        for row in (0..a.rows).step_by(STRIP_ROWS) {
            let a = a.window([row, 0], [STRIP_ROWS, DEPTH]);
            level.run(PackRows { from: a, to: strip });
            let sum = sum.add(row * sum_stride);
            level.run(Strip { strip, panels, sum, sum_stride, rows: a.rows, columns: b.columns, depth: b.rows });
        }
    }
}

/// Adds the product of one packed strip and all the panels to the sums.
struct Strip {
    strip: *const f32,
    panels: *const f32,
    sum: *mut f32,
    sum_stride: usize,
    rows: usize,
    columns: usize,
    depth: usize,
}

impl Job for Strip {
    #[inline(always)]
    unsafe fn run<L: Lanes>(self) {
        for column in (0..self.columns).step_by(L::BLOCK_VECTORS * L::WIDTH) {
            unsafe {
                match self.rows {
                    1 => self.block::<L, 1>(column),
                    2 => self.block::<L, 2>(column),
                    3 => self.block::<L, 3>(column),
                    4 => self.block::<L, 4>(column),
                    5 => self.block::<L, 5>(column),
                    _ => self.block::<L, STRIP_ROWS>(column),
                }
            }
        }
    }
}

impl Strip {
    #[inline(always)]
    unsafe fn block<L: Lanes, const ROWS: usize>(&self, column: usize) {
        let width = L::BLOCK_VECTORS * L::WIDTH;
        unsafe {
            let panel = self.panels.add(column * DEPTH);
            let mut block = [[L::splat(0.0); MAX_BLOCK_VECTORS]; ROWS];
            for step in 0..self.depth {
                for (row, sums) in block.iter_mut().enumerate() {
                    let a = L::splat(*self.strip.add(row * DEPTH + step));
                    for (vector, sum) in sums[..L::BLOCK_VECTORS].iter_mut().enumerate() {
                        *sum = a.mul_add(L::load(panel.add(step * width + vector * L::WIDTH)), *sum);
                    }
                }
            }
            if column + width <= self.columns {
                for (row, sums) in block.iter().enumerate() {
                    for (vector, sum) in sums[..L::BLOCK_VECTORS].iter().enumerate() {
                        let to = self.sum.add(row * self.sum_stride + column + vector * L::WIDTH);
                        sum.add(L::load(to)).store(to);
                    }
                }
            } else {
                // A copy, because indexing the block itself by a run-time count would keep it out of registers.
                let ragged = block;
                for (row, sums) in ragged.iter().enumerate() {
                    for (column, sum) in (column..self.columns).step_by(L::WIDTH).zip(sums) {
                        let (to, count) =
                            (self.sum.add(row * self.sum_stride + column), L::WIDTH.min(self.columns - column));
                        sum.add(L::load_some(to, 1, count)).store_some(to, count);
                    }
                }
            }
        }
    }
}
