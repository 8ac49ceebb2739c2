//! Products in both roles. Each has ended when it returns: while one warpgroup works on a result, another has the
//! cores.

use super::accumulator::Accumulator;
use super::operand::Operand;
use super::{left, ring};
use crate::lowering::Role;
use crate::target::fragments::GroupPositions;
use crate::target::ptx::wgmma;
use crate::{Axis, Float, Parameter, Tile, Value, View};

/// Multiplies views that reach over `tiles` tiles of `K`, at least one.
#[inline(always)]
pub(crate) fn multiply_views<A, B, M: Axis, K: Axis, N: Axis, Sum: Value + Default>(
    a: &View<'_, A, M, K>,
    b: &View<'_, B, K, N>,
    tiles: u32,
    sum: Option<Tile<M, N, Sum>>,
) -> Tile<M, N, Sum>
where
    A: Parameter<Element: Float>,
    B: Parameter<Element: Float>,
{
    let (plan, engine, left_bytes) = (B::PLAN, &b.block.engine, Operand::<A, M, K>::STAGE_BYTES);
    let bytes = left_bytes + Operand::<B, N, K>::STAGE_BYTES;
    // A tile's product stays in flight during the next, unless that would refill registers which it reads.
    let overlaps = const { !A::SPARSE && size_of::<A::Element>() == size_of::<B::Element>() };
    let (mut accumulator, mut stage, mut tile) = (Accumulator::new(sum), 0, 0);
    let mut positions = GroupPositions::load(a, 0);
    loop {
        let (place, later) = (engine.ring.address(plan), GroupPositions::load(a, tile + 1));
        let a = Operand::new(&a.with::<M, K>(a.rows, a.columns.tile::<K>(tile)), place);
        let b = Operand::new(&b.with::<N, K>(b.columns, b.rows.tile::<K>(tile)), place + left_bytes);
        a.settle();
        b.settle();
        if bytes > 0 {
            let done = engine.ring.acquire(plan, bytes);
            a.stream(done);
            b.stream(done);
        }
        let before = stage;
        if bytes > 0 {
            stage = engine.ring.advance(plan);
        }
        if const { matches!(B::PLAN.role, Role::Computes) } {
            // SAFETY: the stage has been acquired, and is released only after its product.
            unsafe { start(&mut accumulator, &a, positions, &b) };
            if overlaps {
                wgmma::finish_earlier();
                ring::release(plan, before, tile > 0);
            } else {
                wgmma::finish();
                ring::release(plan, stage, bytes > 0);
            }
        }
        (tile, positions) = (tile + 1, later);
        if tile == tiles {
            return finish::<B, M, N, Sum>(accumulator, (bytes > 0 && overlaps).then_some(stage));
        }
    }
}

/// Starts to add the product of two operands.
///
/// # Safety
/// Both must have arrived, and stay until the product has ended.
#[inline(always)]
unsafe fn start<A: Parameter<Element: Float>, B: Parameter<Element: Float>, M: Axis, K: Axis, N: Axis, Sum: Value>(
    accumulator: &mut Accumulator<M, N, Sum>,
    a: &Operand<'_, A, M, K>,
    positions: GroupPositions<M>,
    b: &Operand<'_, B, N, K>,
) {
    a.clear_dead();
    b.clear_dead();
    let depth = Operand::<B, N, K>::DEPTH;
    // SAFETY: the caller's promise.
    unsafe {
        if const { A::SPARSE } {
            accumulator.add(left::sparse(a, positions), 2 * depth, b);
        } else if const { size_of::<A::Element>() < size_of::<B::Element>() } {
            accumulator.add(left::registers::<B::Element, M, K>(&left::widened::<B::Element, A, M, K>(a)), depth, b);
        } else {
            accumulator.add(left::shared(a), depth, b);
        }
    }
}

#[inline(always)]
pub(crate) fn multiply_tile<B: Parameter<Element: Float>, M: Axis, K: Axis, N: Axis, Sum: Value + Default>(
    a: Tile<M, K>,
    b: &View<'_, B, K, N>,
    sum: Option<Tile<M, N, Sum>>,
) -> Tile<M, N, Sum> {
    let (plan, engine, bytes) = (B::PLAN, &b.block.engine, Operand::<B, N, K>::STAGE_BYTES);
    let (words, mut accumulator) = (left::rounded::<B::Element, M, K>(a, b.rows.live), Accumulator::new(sum));
    let b = Operand::new(&b.with::<N, K>(b.columns, b.rows), engine.ring.address(plan));
    b.settle();
    if bytes > 0 {
        b.stream(engine.ring.acquire(plan, bytes));
    }
    if const { matches!(B::PLAN.role, Role::Computes) } {
        b.clear_dead();
        // SAFETY: the stage has been acquired, and is released only after its product.
        unsafe { accumulator.add(left::registers::<B::Element, M, K>(&words), Operand::<B, N, K>::DEPTH, &b) };
    }
    finish::<B, M, N, Sum>(accumulator, (bytes > 0).then(|| engine.ring.advance(plan)))
}

/// Ends a product, and gives back its last stage.
#[inline(always)]
fn finish<B: Parameter, M: Axis, N: Axis, Sum: Value + Default>(
    accumulator: Accumulator<M, N, Sum>,
    stage: Option<u32>,
) -> Tile<M, N, Sum> {
    if const { matches!(B::PLAN.role, Role::Copies) } {
        return Tile::full(Sum::default());
    }
    wgmma::finish();
    // SAFETY: the caller's product has ended.
    let sum = unsafe { accumulator.into_tile() };
    if let Some(stage) = stage {
        ring::release(B::PLAN, stage, true);
    }
    sum
}
