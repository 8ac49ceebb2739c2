//! LayerNorm, with a row in the registers of `WARPS` warps. It centres before it squares, which a large mean needs.

use core::array::from_fn;

use super::geometry::rowwise::THREADS;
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
pub unsafe fn run<const WARPS: u32, const UNITS: usize, const VECTOR: bool>(words: &Words) {
    // In a block with no edge, a constant shape lets the compiler drop every mask: a third of the instructions.
    let (rows, width) = (THREADS / (32 * WARPS), 256 * u64::from(WARPS) * UNITS as u64);
    if VECTOR && words.shape[1] == width && (ptx::block() + 1) * rows <= words.shape[0] as u32 {
        normalise::<WARPS, UNITS, VECTOR>(words, None, width);
    } else {
        normalise::<WARPS, UNITS, VECTOR>(words, Some(words.shape[0]), words.shape[1]);
    }
}

#[inline(always)]
unsafe fn normalise<const WARPS: u32, const UNITS: usize, const VECTOR: bool>(
    words: &Words,
    rows: Option<u64>,
    width: u64,
) {
    let (row, columns) = row::place::<WARPS, UNITS>();
    let shape = [rows.unwrap_or(u64::from(row) + 1), width];
    let [y, x] = [&words.y, &words.x].map(|matrix| Row::<VECTOR>::of(matrix, row, shape));
    let [gain, bias] = [&words.gain, &words.bias].map(|vector| Row::<VECTOR>::whole(vector, width));
    let masked = |values: [[f32; 8]; UNITS]| from_fn(|unit| x.masked(columns[unit], values[unit], 0.0));
    let count = width as u32 as f32;
    ptx::follow_previous_launch();

    let values: [_; UNITS] = masked(columns.map(|column| x.fetch::<true>(column)).map(row::widen));
    let mean = row::reduce::<WARPS, UNITS>(0, values, |a, b| a + b) / count;
    let centred = masked(values.map(|unit| unit.map(|value| value - mean)));
    let squares = row::reduce::<WARPS, UNITS>(1, centred.map(|unit| unit.map(|value| value * value)), |a, b| a + b);
    let scale = ptx::rsqrt(squares * ptx::recip(count) + f32::from_bits(words.epsilon as u32));
    for unit in 0..UNITS {
        let (gain, bias) = (gain.fetch_f32(columns[unit]), bias.fetch_f32(columns[unit]));
        y.store(columns[unit], from_fn(|index| centred[unit][index] * scale * gain[index] + bias[index]));
    }
}
