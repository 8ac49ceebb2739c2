//! Products in both roles. Each has ended when it returns: while one warpgroup works on a result, another has the cores.

use super::accumulator::Accumulator;
use super::operand::Operand;
use super::ring;
use crate::lowering::Role;
use crate::target::product;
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
            // SAFETY: the stage has been acquired, and is released only after its product.
            unsafe { accumulator.add(shared_rows(&a), &b) };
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
        // SAFETY: the stage has been acquired, and is released only after its product.
        unsafe { accumulator.add(fragments(&pairs), &b) };
    }
    finish::<B, M, N>(accumulator, (bytes > 0).then(|| engine.ring.advance(plan)))
}

/// The left side of a product, from this warpgroup's rows of an operand.
#[inline(always)]
pub(super) fn shared_rows<P: Parameter, M: Axis, K: Axis>(a: &Operand<'_, P, M, K>) -> impl Fn(usize, usize) -> Left {
    const { assert!(!Operand::<P, M, K>::TRANSPOSED, "a product's left view cannot be transposed") };
    |band, step| Left::Shared(a.descriptor(64 * a.warpgroup() + 16 * P::PLAN.row_warps * band as u32, step as u32))
}

/// The left side of a product, from the result of [`pairs`].
#[inline(always)]
pub(super) fn fragments<M: Axis, K: Axis>(pairs: &Tile<M, K, Word>) -> impl Fn(usize, usize) -> Left {
    |band, step| Left::Registers([0, 1, 2, 3].map(|word| pairs.slot(2 * band + word % 2, 4 * step + word / 2 * 2)))
}

/// [`product::pairs`], pinned so that they are ready before the fence that a product starts with.
#[inline(always)]
pub(super) fn pairs<T: Float, M: Axis, K: Axis>(tile: Tile<M, K>, live: u32) -> Tile<M, K, Word> {
    let pairs = product::pairs::<T, M, K>(tile, live);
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
    wgmma::finish();
    // SAFETY: the caller's product has ended.
    let sum = unsafe { accumulator.into_tile() };
    if let Some(stage) = stage {
        ring::release(B::PLAN, stage, true);
    }
    sum
}
