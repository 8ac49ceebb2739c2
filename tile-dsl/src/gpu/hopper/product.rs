//! Products, for the producer and for the consumers. Each has ended when it returns: while one warpgroup works on a
//! result, another has the cores.

use super::accumulator::Accumulator;
use super::operand::{Beside, Operand};
use super::{left, pipeline};
use crate::refusal::require;
use crate::target::fragments::GroupPositions;
use crate::target::ptx::{self, wgmma};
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
    let (plan, state) = (B::PLAN, &b.block.hopper);
    let bytes = const { stage_bytes::<A, B, M, K, N>() };
    state.pipeline.retire(plan);
    // A tile's product stays in flight during the next, unless that would refill what it reads.
    let is_held = const { Operand::<A, M, K>::HELD || Operand::<B, N, K>::HELD };
    let overlaps = !is_held && const { !A::SPARSE && size_of::<A::Element>() == size_of::<B::Element>() };
    let (mut accumulator, mut stage, mut tile) = (Accumulator::new(sum), 0, 0);
    let (mut positions, preloaded) = (GroupPositions::load(a, 0), preload(a, b, tiles));
    loop {
        let (place, later) = (state.pipeline.address(plan), GroupPositions::load(a, tile + 1));
        let (a, b) = operands(a, b, tile, place);
        a.load_resident();
        b.load_resident();
        if bytes > 0 {
            let done = state.pipeline.acquire(plan, a.streamed_bytes() + b.streamed_bytes());
            if Operand::<A, M, K>::EARLY || tile >= preloaded {
                a.stream(done);
            }
            if Operand::<B, N, K>::EARLY || tile >= preloaded {
                b.stream(done);
            }
        }
        let before = stage;
        if bytes > 0 {
            stage = state.pipeline.advance(plan);
        }
        if const { !B::PLAN.is_producer() } {
            // SAFETY: the stage has been acquired, and is released only after its product.
            unsafe { start(&mut accumulator, &a, positions, &b) };
            if overlaps {
                wgmma::finish_earlier();
                pipeline::release(plan, before, tile > 0);
            } else {
                wgmma::finish();
                pipeline::release(plan, stage, bytes > 0);
            }
        }
        (tile, positions) = (tile + 1, later);
        if tile == tiles {
            return finish::<B, M, N, Sum>(accumulator, (bytes > 0 && overlaps).then_some(stage));
        }
    }
}

/// What two operands take of a stage.
pub(super) const fn stage_bytes<A: Parameter, B: Parameter, M: Axis, K: Axis, N: Axis>() -> u32 {
    let bytes = Operand::<A, M, K>::STAGE_BYTES + Operand::<B, N, K>::STAGE_BYTES;
    let words =
        ["the pipeline's stages have no room for `", A::NAME, "` beside `", B::NAME, "`: list both in `operands(..)`"];
    require(bytes <= B::PLAN.pipeline.stage_bytes, &words);
    bytes
}

/// One tile along `K` of both views, in the stage at `place`.
#[inline(always)]
pub(super) fn operands<'a, 'b, A: Parameter, B: Parameter, M: Axis, K: Axis, N: Axis>(
    a: &View<'a, A, M, K>,
    b: &View<'b, B, K, N>,
    tile: u32,
    place: u32,
) -> (Operand<'a, A, M, K>, Operand<'b, B, N, K>) {
    (
        Operand::new(&a.with::<M, K>(a.rows, a.columns.tile::<K>(tile)), place),
        Operand::new(&b.with::<N, K>(b.columns, b.rows.tile::<K>(tile)), place + Operand::<A, M, K>::STAGE_BYTES),
    )
}

/// In a block's first product, the producer fills every stage with an early operand while the launch before still runs.
/// The consumers, which have waited for that launch, add the other operand, so that neither queues behind the other.
///
/// Returns the number of stages that are filled this way. With no launch to overlap, that would only delay the first.
#[inline(always)]
pub(super) fn preload<A: Parameter, B: Parameter, M: Axis, K: Axis, N: Axis>(
    a: &View<'_, A, M, K>,
    b: &View<'_, B, K, N>,
    tiles: u32,
) -> u32 {
    if const { Operand::<A, M, K>::EARLY == Operand::<B, N, K>::EARLY } || !b.block.hopper.pipeline.may_preload.get() {
        return 0;
    }
    let stages = tiles.min(B::PLAN.pipeline.stages);
    if const { !B::PLAN.is_producer() } {
        let mut stage = b.block.hopper.warp;
        while stage < stages {
            // No stage has been used yet, and its barrier cannot complete before the producer has arrived.
            let (place, done) = pipeline::stage(B::PLAN, stage);
            let (a, b) = operands(a, b, stage, place);
            if ptx::thread().is_multiple_of(32) {
                if Operand::<A, M, K>::EARLY { b.copy_to_stage(done) } else { a.copy_to_stage(done) }
            }
            ptx::sync::warp_barrier();
            stage += B::PLAN.layout.threads() / 32;
        }
    }
    stages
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
            accumulator.add_as::<Beside<Operand<'_, B, N, K>, A, K>, B, K>(left::shared(a), depth, b);
        }
    }
}

/// Multiplies a left side that is in registers, as words of the right side's type.
#[inline(always)]
pub(crate) fn multiply_words<B: Parameter<Element: Float>, M: Axis, K: Axis, N: Axis, Sum: Value + Default>(
    words: Tile<M, K, u32>,
    b: &View<'_, B, K, N>,
    sum: Option<Tile<M, N, Sum>>,
) -> Tile<M, N, Sum> {
    let (plan, state, bytes) = (B::PLAN, &b.block.hopper, Operand::<B, N, K>::STAGE_BYTES);
    state.pipeline.retire(plan);
    let (words, mut accumulator) = (left::pinned(words, 4 / size_of::<B::Element>()), Accumulator::new(sum));
    let b = Operand::new(&b.with::<N, K>(b.columns, b.rows), state.pipeline.address(plan));
    b.load_resident();
    if bytes > 0 {
        b.stream(state.pipeline.acquire(plan, b.streamed_bytes()));
    }
    if const { !B::PLAN.is_producer() } {
        b.clear_dead();
        // SAFETY: the stage has been acquired, and is released only after its product.
        unsafe { accumulator.add(left::registers::<B::Element, M, K>(&words), Operand::<B, N, K>::DEPTH, &b) };
    }
    finish::<B, M, N, Sum>(accumulator, (bytes > 0).then(|| state.pipeline.advance(plan)))
}

/// Ends a product, and gives back its last stage.
#[inline(always)]
fn finish<B: Parameter, M: Axis, N: Axis, Sum: Value + Default>(
    mut accumulator: Accumulator<M, N, Sum>,
    stage: Option<u32>,
) -> Tile<M, N, Sum> {
    if const { B::PLAN.is_producer() } {
        return Tile::full(Sum::default());
    }
    wgmma::finish();
    // SAFETY: the caller's product has ended.
    let sum = unsafe { accumulator.tile(0) };
    if let Some(stage) = stage {
        pipeline::release(B::PLAN, stage, true);
    }
    sum
}
