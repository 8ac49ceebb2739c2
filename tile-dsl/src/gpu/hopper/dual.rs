//! `dual_matmul` as one product of twice the width. Its right sides lie end to end in a stage, where the tensor cores
//! take them for one matrix, so the left side is copied and read once.

use super::accumulator::Accumulator;
use super::operand::Operand;
use super::product::{operands, preload};
use super::{left, pipeline};
use crate::lowering::{BOX_WIDTH, Path};
use crate::target::ptx::wgmma::{self, Right};
use crate::{Axis, Float, Parameter, Tile, Value, View};
use core::marker::PhantomData;

/// The right sides `B` and `C` of a dual product with `A`, as one.
pub(crate) struct Dual<A, B, C, M, K, N>(PhantomData<(A, B, C, M, K, N)>);

impl<A: Parameter, B: Parameter, C: Parameter, M: Axis, K: Axis, N: Axis> Dual<A, B, C, M, K, N> {
    /// Whether the plan allows it. Only operands that are one box wide continue one another's rows.
    pub(crate) const IS_PLANNED: bool = is_plain::<A, M, K>()
        && is_plain::<B, N, K>()
        && is_plain::<C, N, K>()
        && Operand::<B, N, K>::EARLY == Operand::<C, N, K>::EARLY
        && !Operand::<A, M, K>::EARLY
        && !K::PLAN.splits(K::ID)
        && wgmma::has_width(2 * N::TILE)
        && Operand::<A, M, K>::STAGE_BYTES + 2 * Operand::<B, N, K>::STAGE_BYTES <= K::PLAN.pipeline.stage_bytes;
}

const fn is_plain<P: Parameter, Kept: Axis, K: Axis>() -> bool {
    matches!(P::PATH, Path::Streamed { .. })
        && !P::SPARSE
        && !Operand::<P, Kept, K>::TRANSPOSED
        && K::TILE * size_of::<P::Element>() as u32 == BOX_WIDTH
}

impl<A: Parameter, B: Parameter<Element: Float>, C: Parameter, M: Axis, K: Axis, N: Axis> Right
    for Dual<A, B, C, M, K, N>
{
    type Element = B::Element;
    // The instruction's width is checked even where it is not issued.
    const COLUMNS: u32 = if Self::IS_PLANNED { 2 * N::TILE } else { N::TILE };
    const AXIS: &'static str = N::NAME;
    const TRANSPOSED: bool = false;
}

/// Multiplies views that reach over `tiles` tiles of `K`, at least one, if [`Dual::IS_PLANNED`].
#[inline(always)]
pub(crate) fn multiply_dual<A, B, C, M: Axis, K: Axis, N: Axis, Sum: Value + Default>(
    a: &View<'_, A, M, K>,
    b: &View<'_, B, K, N>,
    c: &View<'_, C, K, N>,
    tiles: u32,
) -> [Tile<M, N, Sum>; 2]
where
    A: Parameter<Element: Float>,
    B: Parameter<Element: Float>,
    C: Parameter,
{
    let (plan, state) = (B::PLAN, &b.block.hopper);
    state.pipeline.retire(plan);
    let (mut accumulator, mut stage, mut tile, preloaded) = (Accumulator::new(None), 0, 0, preload(a, b, tiles));
    loop {
        let place = state.pipeline.address(plan);
        let (_, c) = operands(a, c, tile, place + Operand::<B, N, K>::STAGE_BYTES);
        let (a, b) = operands(a, b, tile, place);
        let done = state.pipeline.acquire(plan, a.streamed_bytes() + b.streamed_bytes() + c.streamed_bytes());
        if tile >= preloaded {
            a.stream(done);
        }
        b.stream(done);
        c.stream(done);
        let before = core::mem::replace(&mut stage, state.pipeline.advance(plan));
        if const { !B::PLAN.is_producer() } {
            a.clear_dead();
            b.clear_dead();
            c.clear_dead();
            let depth = Operand::<B, N, K>::DEPTH;
            // SAFETY: the stage has been acquired, and is released only after its product.
            unsafe { accumulator.add_as::<Dual<A, B, C, M, K, N>, B, K>(left::shared(&a), depth, &b) };
            wgmma::finish_earlier();
            pipeline::release(plan, before, tile > 0);
        }
        tile += 1;
        if tile == tiles {
            break;
        }
    }
    if const { B::PLAN.is_producer() } {
        return [Tile::full(Sum::default()); 2];
    }
    wgmma::finish();
    pipeline::release(plan, stage, true);
    // SAFETY: the product has ended, and had twice the columns.
    unsafe { [accumulator.tile(0), accumulator.tile(1)] }
}
