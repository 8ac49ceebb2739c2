//! `add_product`. The result is cut into *pieces* of 16 rows and 32 columns, which the warps take in turn, each along
//! all of the summed axis.

use super::product::{on_arrival, request};
use crate::lowering::Lowering;
use crate::target::ptx::{self, memory, mma};
use crate::{Axis, Float, Parameter, View};

const PIECE_ROWS: u32 = 16;
const PIECE_COLUMNS: u32 = 32;

#[inline(always)]
pub(in crate::target) fn add_product<P, A, B, R: Axis, S: Axis, C: Axis>(
    total: &View<'_, P, R, C>,
    a: &View<'_, A, R, S>,
    b: &View<'_, B, S, C>,
) where
    P: Parameter<Element = f32>,
    A: Parameter<Element: Float>,
    B: Parameter<Element: Float>,
{
    const {
        let is_whole = R::TILE.is_multiple_of(PIECE_ROWS) && C::TILE.is_multiple_of(PIECE_COLUMNS);
        assert!(is_whole || !matches!(P::PLAN.lowering, Lowering::MmaSync));
    }
    let (a, b) = request(a, b, 0, false);
    // SAFETY: every warp has loaded all of the product before.
    let gather = #[inline(always)]
    || unsafe {
        a.gather_ahead();
        b.gather_ahead();
    };
    on_arrival(P::PLAN, [a.look_ahead(), b.look_ahead()], gather, || ());

    let (lane, across) = (ptx::thread() % 32, C::TILE / PIECE_COLUMNS);
    let mut piece = ptx::sync::uniform(ptx::thread() / 32);
    while piece < R::TILE / PIECE_ROWS * across {
        let (row, column) = (piece / across * PIECE_ROWS, piece % across * PIECE_COLUMNS);
        let (even, odd, mut sums) = (lane / 8 % 2 * 8, lane / 16 * 8, [[0; 4]; 4]);
        for step in 0..S::TILE / 16 {
            // SAFETY, for both: the tiles have arrived, and the pieces cover them exactly.
            let left = unsafe { a.matrices((row + even, odd), (0, 16 * step)) };
            for half in 0..2 {
                let right = unsafe { b.matrices((column + odd, even), (16 * half as u32, 16 * step)) };
                sums[2 * half] = mma::multiply::<B::Element>(left, [right[0], right[1]], sums[2 * half]);
                sums[2 * half + 1] = mma::multiply::<B::Element>(left, [right[2], right[3]], sums[2 * half + 1]);
            }
        }
        for strip in 0..4 {
            for place in 0..4 {
                let (row, column) = (row + lane / 4 + place / 2 * 8, column + 8 * strip + lane % 4 * 2 + place % 2);
                let (address, live) = total.find(row, column);
                // SAFETY: a live element is inside the tensor, to which blocks only add.
                unsafe { memory::add(address, 4, [sums[strip as usize][place as usize]; 4], live) };
            }
        }
        piece += P::PLAN.layout.threads() / 32;
    }
}
