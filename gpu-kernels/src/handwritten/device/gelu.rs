//! GELU in its tanh form. A warp takes 256 columns of a few rows, and loads them all before it uses the first.

use super::geometry::gelu::{COLUMNS, ROWS, THREADS};
use super::row::{self, Row};
use super::{View, ptx};

#[repr(C)]
pub struct Words {
    shape: [u64; 2],
    y: View<2>,
    x: View<2>,
}

const ROWS_PER_WARP: usize = (ROWS / (THREADS / 32)) as usize;

#[inline(always)]
pub unsafe fn run<const VECTOR: bool>(words: &Words) {
    let across = (words.shape[1] as u32).div_ceil(COLUMNS);
    let first = ptx::block() / across * ROWS + ptx::thread() / 32 * ROWS_PER_WARP as u32;
    let column = ptx::block() % across * COLUMNS + 8 * (ptx::thread() % 32);
    let row = |matrix, index: usize| Row::<VECTOR>::of(matrix, first + index as u32, words.shape);
    ptx::follow_previous_launch();

    let units: [_; ROWS_PER_WARP] = core::array::from_fn(|index| row(&words.x, index).fetch::<true>(column));
    for index in 0..ROWS_PER_WARP {
        row(&words.y, index).store(column, row::widen(units[index]).map(|value| gelu(value)));
    }
}

#[inline(always)]
pub unsafe fn gelu(x: f32) -> f32 {
    let half = 0.5 * x;
    half * ptx::tanh(x * (0.035_677_408 * (x * x) + 0.797_884_6)) + half
}
