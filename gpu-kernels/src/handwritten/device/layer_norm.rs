//! LayerNorm, with `ROWS` rows in the registers of `WARPS` warps. It centres before it squares, as a large mean needs.
//!
//! The gain and the bias are four times a row's bytes, so several rows share each load of them.

use core::array::from_fn;

use super::geometry::rowwise::threads;
use super::row::{self, Row};
use super::{View, ptx};

#[repr(C)]
pub struct Words {
    shape: [u64; 2],
    y: View<2>,
    x: View<2>,
    gain: View<1>,
    bias: View<1>,
    epsilon: u64,
}

#[inline(always)]
pub unsafe fn run<const WARPS: u32, const ROWS: usize, const UNITS: usize, const VECTOR: bool>(words: &Words) {
    // Warps that share a row have room in shared memory for one row's partial sums.
    const { assert!(WARPS == 1 || ROWS == 1) };
    // In a block with no edge, a constant shape lets the compiler drop every mask.
    let (rows, width) = (ROWS as u32 * threads(WARPS) / (32 * WARPS), 256 * u64::from(WARPS) * UNITS as u64);
    if VECTOR && words.shape[1] == width && (ptx::block() + 1) * rows <= words.shape[0] as u32 {
        normalise::<WARPS, ROWS, UNITS, VECTOR>(words, [u64::MAX, width]);
    } else {
        normalise::<WARPS, ROWS, UNITS, VECTOR>(words, words.shape);
    }
}

#[inline(always)]
unsafe fn normalise<const WARPS: u32, const ROWS: usize, const UNITS: usize, const VECTOR: bool>(
    words: &Words,
    shape: [u64; 2],
) {
    let (place, columns) = row::place::<WARPS, UNITS>();
    let row_of = |matrix, row: usize| Row::<VECTOR>::of(matrix, ROWS as u32 * place + row as u32, shape);
    let [gain, bias] = [&words.gain, &words.bias].map(|vector| Row::<VECTOR>::whole(vector, shape[1]));
    let masked = |values: [[f32; 8]; UNITS]| from_fn(|unit| gain.masked(columns[unit], values[unit], 0.0));
    let count = shape[1] as u32 as f32;
    ptx::follow_previous_launch();

    let units: [_; ROWS] = from_fn(|row| columns.map(|column| row_of(&words.x, row).fetch::<true>(column)));
    let (mut centred, mut scale) = ([[[0.0; 8]; UNITS]; ROWS], [0.0; ROWS]);
    for row in 0..ROWS {
        let values = masked(units[row].map(row::widen));
        let mean = row::reduce::<WARPS, UNITS>(0, values, |a, b| a + b) / count;
        centred[row] = masked(values.map(|unit| unit.map(|value| value - mean)));
        let squares = centred[row].map(|unit| unit.map(|value| value * value));
        let variance = row::reduce::<WARPS, UNITS>(1, squares, |a, b| a + b) * ptx::recip(count);
        scale[row] = ptx::rsqrt(variance + f32::from_bits(words.epsilon as u32));
    }
    for unit in 0..UNITS {
        let (gain, bias) = (gain.fetch_f32(columns[unit]), bias.fetch_f32(columns[unit]));
        for row in 0..ROWS {
            let values = from_fn(|index| centred[row][unit][index] * scale[row] * gain[index] + bias[index]);
            row_of(&words.y, row).store(columns[unit], values);
        }
    }
}
