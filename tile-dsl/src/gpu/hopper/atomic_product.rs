//! `add_product`. The result is cut into *pieces* of 64 rows, which the warpgroups take in turn, each along all of the
//! summed axis. The copy engine adds them to memory.

use super::operand::{Beside, Operand};
use super::product::{operands, stage_bytes};
use super::{epilogue, pipeline};
use crate::lowering::{BOX_WIDTH, Lowering, STORE_ROWS};
use crate::target::ptx::wgmma::{self, Left, Right, Word};
use crate::view::Write;
use crate::{Axis, Float, Parameter, View};
use core::marker::PhantomData;

const PIECE_ROWS: u32 = 64;
const BOX_COLUMNS: u32 = BOX_WIDTH / size_of::<f32>() as u32;

/// The part of right side `B` that one piece takes. It is two boxes wide, unless a warpgroup would then have none.
struct Strip<B, R, S, C>(PhantomData<(B, R, S, C)>);

impl<B: Parameter<Element: Float>, R: Axis, S: Axis, C: Axis> Right for Strip<B, R, S, C> {
    type Element = B::Element;
    const COLUMNS: u32 = {
        let (wide, warpgroups) = (2 * BOX_COLUMNS, B::PLAN.layout.threads() / 128);
        let is_enough = C::TILE.is_multiple_of(wide) && R::TILE / PIECE_ROWS * (C::TILE / wide) >= warpgroups;
        if is_enough { wide } else { BOX_COLUMNS }
    };
    const AXIS: &'static str = C::NAME;
    const TRANSPOSED: bool = Operand::<B, C, S>::TRANSPOSED;
}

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
        assert!(
            !matches!(P::PLAN.lowering, Lowering::Wgmma)
                || R::TILE.is_multiple_of(PIECE_ROWS) && C::TILE.is_multiple_of(BOX_COLUMNS)
        )
    };
    let (plan, state, bytes) = (P::PLAN, &total.block.hopper, const { stage_bytes::<A, B, R, S, C>() });
    state.pipeline.retire(plan);
    let (a, b) = operands(a, b, 0, state.pipeline.address(plan));
    a.load_resident();
    b.load_resident();
    let mut stage = 0;
    if bytes > 0 {
        let done = state.pipeline.acquire(plan, a.streamed_bytes() + b.streamed_bytes());
        a.stream(done);
        b.stream(done);
        stage = state.pipeline.advance(plan);
    }
    if const { P::PLAN.is_producer() } {
        return;
    }
    a.clear_dead();
    b.clear_dead();

    let (width, warpgroups) = (Strip::<B, R, S, C>::COLUMNS, plan.layout.threads() / 128);
    let pieces = R::TILE / PIECE_ROWS * (C::TILE / width);
    let rounds = pieces.div_ceil(warpgroups);
    for round in 0..rounds {
        // A warpgroup that is left without a piece repeats another, which keeps wgmma out of a branch.
        let number = round * warpgroups + a.warpgroup();
        let piece = number % pieces;
        let (row, column) = (piece / (C::TILE / width) * PIECE_ROWS, piece % (C::TILE / width) * width);
        let mut sum = [Word::uninit(); 128];
        wgmma::fence();
        for step in 0..S::TILE / Operand::<B, C, S>::DEPTH {
            let k = step * Operand::<B, C, S>::DEPTH;
            let (left, right) = (Left::Shared(a.descriptor(row, k)), b.descriptor(column, k));
            // SAFETY: both sides have arrived, and are released only after the last piece.
            unsafe { wgmma::multiply::<Beside<Strip<B, R, S, C>, A, S>>(&mut sum, left, right, step > 0) };
        }
        wgmma::commit();
        wgmma::finish();
        sum[..width as usize / 2].iter_mut().for_each(wgmma::pin);
        if bytes > 0 && round + 1 == rounds {
            pipeline::release(plan, stage, true);
        }
        if (round + 1) * warpgroups > pieces && number >= pieces {
            continue;
        }
        for box_number in 0..width / BOX_COLUMNS {
            let corner = [row + state.warp % 4 * STORE_ROWS, column + box_number * BOX_COLUMNS];
            epilogue::store_box(total, corner, Write::Add, |row, column| {
                let word = sum[box_number as usize * 16 + column / 2 * 4 + row * 2 + column % 2];
                // SAFETY: the product has written it.
                f32::from_bits(unsafe { word.assume_init() })
            });
        }
    }
}
