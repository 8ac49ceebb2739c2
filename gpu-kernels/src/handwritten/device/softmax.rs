//! Softmax, with a row in the registers of `WARPS` warps.

use core::f32::consts::LOG2_E;

use super::row::{self, Row};
use super::{View, ptx};

#[repr(C)]
pub struct Words {
    shape: [u64; 2],
    y: View<2>,
    x: View<2>,
}

#[inline(always)]
pub unsafe fn run<const WARPS: u32, const UNITS: usize, const VECTOR: bool>(words: &Words) {
    let (row, columns) = row::place::<WARPS, UNITS>();
    let [y, x] = [&words.y, &words.x].map(|matrix| Row::<VECTOR>::of(matrix, row, words.shape));
    ptx::follow_previous_launch();

    let units = columns.map(|column| x.fetch::<true>(column));
    let values = core::array::from_fn(|unit| x.masked(columns[unit], row::widen(units[unit]), f32::NEG_INFINITY));
    let peak = row::reduce::<WARPS, UNITS>(0, values, f32::max);
    let shift = if peak == f32::NEG_INFINITY { 0.0 } else { peak };
    let weights = values.map(|unit| unit.map(|value| ptx::exp2((value - shift) * LOG2_E)));
    let total = row::reduce::<WARPS, UNITS>(1, weights, |a, b| a + b);
    let scale = if total == 0.0 { 0.0 } else { ptx::recip(total) };
    for unit in 0..UNITS {
        y.store(columns[unit], weights[unit].map(|weight| weight * scale));
    }
}
