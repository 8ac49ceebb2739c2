//! Products in both roles. Each has ended when it returns: while one warpgroup works on a result, another has the cores.

use super::accumulator::Accumulator;
use super::operand::Operand;
use super::ring;
use crate::lowering::Role;
use crate::target::layout::{capacity, is_live};
use crate::target::ptx::convert::pack;
use crate::target::ptx::wgmma::{self, Left, Word};
use crate::{Axis, Float, Parameter, Tile, View};

/// Multiplies views that reach over `tiles` tiles of `K`, at least one.
#[inline(always)]
pub(crate) fn multiply_views<A: Parameter<Element: Float>, B: Parameter<Element: Float>, M: Axis, K: Axis, N: Axis>(
    a: &View<'_, A, M, K>,
    b: &View<'_, B, K, N>,
    tiles: u32,
    sum: Option<Tile<M, N>>,
) -> Tile<M, N> {
    const { assert!(!Operand::<A, M, K>::TRANSPOSED, "a product's left view cannot be transposed") };
    let (plan, engine, left_bytes) = (B::PLAN, &b.block.engine, Operand::<A, M, K>::STAGE_BYTES);
    let bytes = left_bytes + Operand::<B, N, K>::STAGE_BYTES;
    let (mut accumulator, mut stage, mut tile) = (Accumulator::new(sum), 0, 0);
    loop {
        let place = engine.ring.address(plan);
        let a = Operand::new(&a.with::<M, K>(a.rows, a.columns.tile::<K>(tile)), place);
        let b = Operand::new(&b.with::<N, K>(b.columns, b.rows.tile::<K>(tile)), place + left_bytes);
        a.settle();
        b.settle();
        if bytes > 0 {
            let done = engine.ring.acquire(plan, bytes);
            a.stream(done);
            b.stream(done);
        }
        if const { matches!(B::PLAN.role, Role::Computes) } {
            a.clear_dead();
            b.clear_dead();
            let first_row = |band: usize| 64 * (engine.warp / 4) + 16 * plan.row_warps * band as u32;
            // SAFETY: the stage has been acquired, and is released only after its product.
            unsafe { accumulator.add(|band, step| Left::Shared(a.descriptor(first_row(band), step as u32)), &b) };
            wgmma::finish_earlier();
            ring::release(plan, stage, tile > 0);
        }
        if bytes > 0 {
            stage = engine.ring.advance(plan);
        }
        tile += 1;
        if tile == tiles {
            return finish::<B, M, N>(accumulator, (bytes > 0).then_some(stage));
        }
    }
}

#[inline(always)]
pub(crate) fn multiply_tile<B: Parameter<Element: Float>, M: Axis, K: Axis, N: Axis>(
    a: Tile<M, K>,
    b: &View<'_, B, K, N>,
    sum: Option<Tile<M, N>>,
) -> Tile<M, N> {
    let (plan, engine, bytes) = (B::PLAN, &b.block.engine, Operand::<B, N, K>::STAGE_BYTES);
    let (pairs, mut accumulator) = (pairs::<B::Element, M, K>(a, b.rows.live), Accumulator::new(sum));
    let b = Operand::new(&b.with::<N, K>(b.columns, b.rows), engine.ring.address(plan));
    b.settle();
    if bytes > 0 {
        b.stream(engine.ring.acquire(plan, bytes));
    }
    if const { matches!(B::PLAN.role, Role::Computes) } {
        b.clear_dead();
        let fragment = |band: usize, step: usize| {
            let word = |index: usize| pairs.slot(2 * band + index % 2, 4 * step + index / 2 * 2);
            Left::Registers([word(0), word(1), word(2), word(3)])
        };
        // SAFETY: the stage has been acquired, and is released only after its product.
        unsafe { accumulator.add(fragment, &b) };
    }
    finish::<B, M, N>(accumulator, (bytes > 0).then(|| engine.ring.advance(plan)))
}

/// Rounds a tile to `T`, with zeros in its dead columns. Each even slot gets its own element and the next.
#[inline(always)]
fn pairs<T: Float, M: Axis, K: Axis>(tile: Tile<M, K>, live: u32) -> Tile<M, K, Word> {
    let mut pairs =
        Tile::<M, K, u32>::from_slots(|row, column| pack::<T>(tile.slot(row, column), tile.slot(row, column | 1)));
    if live != capacity::<K>() {
        let half = |column, bits| if is_live::<K>(column, live) { bits } else { 0 };
        pairs = Tile::from_slots(|row, column| {
            pairs.slot(row, column) & (half(column, 0xffff) | half(column | 1, 0xffff_0000))
        });
    }
    Tile::from_slots(|row, column| {
        let mut word = Word::new(pairs.slot(row, column));
        if column % 2 == 0 {
            wgmma::pin(&mut word);
        }
        word
    })
}

/// Ends a product, and gives back its last stage.
#[inline(always)]
fn finish<B: Parameter, M: Axis, N: Axis>(accumulator: Accumulator<M, N>, stage: Option<u32>) -> Tile<M, N> {
    if const { matches!(B::PLAN.role, Role::Copies) } {
        return Tile::zero();
    }
    let sum = accumulator.finish();
    if let Some(stage) = stage {
        ring::release(B::PLAN, stage, true);
    }
    sum
}
