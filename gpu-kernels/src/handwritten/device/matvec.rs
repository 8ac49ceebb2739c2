//! `y = x w^T + bias` for a few vectors. A warp takes two rows of weights, with several loads of each in flight.

use core::array::from_fn;

use super::gelu::gelu;
use super::geometry::matvec::{ROWS, THREADS};
use super::row::{self, Row};
use super::{View, ptx};
use crate::Epilogue;

#[repr(C)]
pub struct Words {
    lengths: [u64; 3],
    y: View<2>,
    x: View<2>,
    w: View<2>,
    bias: View<1>,
    epilogue: u64,
}

const _: () = assert!(ROWS == 2 * THREADS / 32);
const IN_FLIGHT: usize = 4;

#[inline(always)]
pub unsafe fn run<const VECTOR: bool>(words: &Words) {
    let ([batches, n, k], lane) = (words.lengths, ptx::thread() % 32);
    // Neighbouring blocks take the same weights for different vectors, and so meet them in L2.
    let (batch, tile) = (ptx::block() % batches as u32, ptx::block() / batches as u32);
    let first = tile * ROWS + ptx::thread() / 32 * 2;
    let x = Row::<VECTOR>::of(&words.x, batch, [batches, k]);
    let w = [first, first + 1].map(|row| Row::<VECTOR>::of(&words.w, row, [n, k]));
    ptx::follow_previous_launch();

    let mut sums = [0.0; 2];
    for start in (0..k as u32).step_by(256 * IN_FLIGHT) {
        let columns: [_; IN_FLIGHT] = from_fn(|unit| start + 256 * unit as u32 + 8 * lane);
        let weights = columns.map(|column| w.map(|w| w.fetch::<true>(column)));
        let inputs = columns.map(|column| x.fetch::<false>(column));
        for unit in 0..IN_FLIGHT {
            let inputs = row::widen(inputs[unit]);
            for row in 0..2 {
                let weights = row::widen(weights[unit][row]);
                for index in 0..8 {
                    if (index as i32) < k as i32 - columns[unit] as i32 {
                        sums[row] += inputs[index] * weights[index];
                    }
                }
            }
        }
    }
    let [even, odd] = [0, 1].map(|row| ptx::across_lanes::<32>(sums[row], |a, b| a + b));

    let row = first + lane;
    let (live, y) = (lane < 2 && row < n as u32, words.y.at::<u16>([batch, row]));
    let bias = f32::from_bits(ptx::load_32(words.bias.at::<f32>([row]), live && words.bias.address != 0));
    let [residual, _] = ptx::unpack(ptx::load_16(y, live && words.epilogue == Epilogue::Add as u64));
    let sum = if lane == 0 { even } else { odd } + bias + residual;
    ptx::store_16(y, ptx::pack(if words.epilogue == Epilogue::Gelu as u64 { gelu(sum) } else { sum }, 0.0), live);
}
