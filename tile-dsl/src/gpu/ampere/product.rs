//! Products by `mma.sync`. A warp loads each [`Step`] before it multiplies the one before, which hides the wait.

use super::operand::Operand;
use super::step::{Step, steps};
use super::transfer::Transfer;
use crate::lowering::{Plan, Side};
use crate::target::fragments::{self, GroupPositions};
use crate::target::layout::{self, synchronize};
use crate::target::ptx::{self, memory};
use crate::{Axis, Float, Parameter, Tile, Value, View};

/// Multiplies views that reach over `tiles` tiles of `K`, at least one.
#[inline(always)]
pub(in crate::target) fn multiply_views<A, B, M: Axis, K: Axis, N: Axis, Sum: Value>(
    a: &View<'_, A, M, K>,
    b: &View<'_, B, K, N>,
    tiles: u32,
    mut sum: Tile<M, N, Sum>,
) -> Tile<M, N, Sum>
where
    A: Parameter<Element: Float>,
    B: Parameter<Element: Float>,
{
    let (mut tile, mut positions) = (0, GroupPositions::load(a, 0));
    let (mut left, mut right) = request(a, b, 0, false);
    let mut held = open(&left, &positions, &right);
    loop {
        let later = GroupPositions::load(a, tile + 1);
        for step in 1..steps::<B, K>(A::SPARSE) {
            // SAFETY: `open` has waited for the tiles.
            let next = unsafe { load_step(&left, &positions, &right, step) };
            (sum, held) = (held.add_to::<B::Element, _>(sum), next);
        }
        (tile, positions) = (tile + 1, later);
        if tile == tiles {
            return held.add_to::<B::Element, _>(sum);
        }
        // A tile's last step is held over the barrier, so the tensor cores have work while the next tile is opened.
        (left, right) = request(a, b, tile, true);
        let next = open(&left, &positions, &right);
        (sum, held) = (held.add_to::<B::Element, _>(sum), next);
    }
}

/// Waits for both operands' tiles, and loads their first step.
#[inline(always)]
fn open<A: Parameter<Element: Float>, B: Parameter<Element: Float>, M: Axis, K: Axis, N: Axis>(
    left: &Operand<'_, A, M, K>,
    positions: &GroupPositions<M>,
    right: &Operand<'_, B, N, K>,
) -> Step<M, N> {
    on_arrival(
        B::PLAN,
        [left.look_ahead(), right.look_ahead()],
        // SAFETY: every warp has loaded all of the product before.
        #[inline(always)]
        || unsafe {
            left.gather_ahead();
            right.gather_ahead();
        },
        // SAFETY: the tiles have arrived.
        #[inline(always)]
        || unsafe { load_step(left, positions, right, 0) },
    )
}

/// # Safety
/// The tiles must have arrived, and hold this step.
#[inline(always)]
unsafe fn load_step<A: Parameter<Element: Float>, B: Parameter<Element: Float>, M: Axis, K: Axis, N: Axis>(
    left: &Operand<'_, A, M, K>,
    positions: &GroupPositions<M>,
    right: &Operand<'_, B, N, K>,
    step: usize,
) -> Step<M, N> {
    let (plan, group, halves) = (B::PLAN, ptx::thread() % 32 / 8, positions.by_halves());
    let own = (16 * layout::warp(plan, Side::Rows) + group % 2 * 8, group / 2 * 8);
    // SAFETY: the caller's promise, and the plan's bands cover the tile exactly.
    unsafe {
        Step::load(
            #[inline(always)]
            |band| {
                let words = if const { size_of::<A::Element>() < size_of::<B::Element>() } {
                    left.widened::<B::Element>(band, step)
                } else {
                    left.matrices(own, (16 * plan.layout.row_warps * band as u32, 16 * step as u32))
                };
                (words, A::SPARSE.then(|| fragments::positions_of_step(&halves, band, step)))
            },
            right,
            step,
        )
    }
}

/// Tile `number` of both operands, with their copies started.
#[inline(always)]
pub(super) fn request<'a, 'b, A: Parameter, B: Parameter, M: Axis, K: Axis, N: Axis>(
    a: &View<'a, A, M, K>,
    b: &View<'b, B, K, N>,
    number: u32,
    follows: bool,
) -> (Operand<'a, A, M, K>, Operand<'b, B, N, K>) {
    let a = Operand::new(&a.with::<M, K>(a.rows, a.columns.tile::<K>(number)), follows);
    let b = Operand::new(&b.with::<N, K>(b.columns, b.rows.tile::<K>(number)), follows);
    refill(Some(&a), &b);
    (a, b)
}

/// Multiplies a left side that is in registers, as [`fragments::of_step`] takes it. The tile of `b` `follows` the one
/// before along `K` if one product walks both.
#[inline(always)]
pub(in crate::target) fn multiply_words<B: Parameter<Element: Float>, M: Axis, K: Axis, N: Axis, Sum: Value>(
    words: Tile<M, K, u32>,
    b: &View<'_, B, K, N>,
    follows: bool,
    mut sum: Tile<M, N, Sum>,
) -> Tile<M, N, Sum> {
    let b = Operand::new(&b.with::<N, K>(b.columns, b.rows), follows);
    refill::<B, B, M, K, N>(None, &b);
    let band = |band, step| (fragments::of_step::<B::Element, M, K, _>(&words, band, step), None);
    let mut held = on_arrival(
        B::PLAN,
        [b.look_ahead()],
        // SAFETY: every warp has loaded all of the product before.
        #[inline(always)]
        || unsafe { b.gather_ahead() },
        // SAFETY: the tile has arrived.
        #[inline(always)]
        || unsafe { Step::load(|number| band(number, 0), &b, 0) },
    );
    for step in 1..steps::<B, K>(false) {
        // SAFETY: the tile has arrived.
        let next = unsafe { Step::load(|number| band(number, step), &b, step) };
        (sum, held) = (held.add_to::<B::Element, _>(sum), next);
    }
    held.add_to::<B::Element, _>(sum)
}

/// Starts to fill afresh the stages of operands that lack their current tiles.
#[inline(always)]
fn refill<A: Parameter, B: Parameter, M: Axis, K: Axis, N: Axis>(
    a: Option<&Operand<'_, A, M, K>>,
    b: &Operand<'_, B, N, K>,
) {
    if !(a.is_some_and(Operand::is_missing) || b.is_missing()) {
        return;
    }
    if a.is_some_and(Operand::is_stale) || b.is_stale() {
        memory::await_copies();
        synchronize(B::PLAN);
    }
    for stage in 0..lead(B::PLAN) {
        // SAFETY: stale stages have just been drained.
        unsafe {
            if let Some(a) = a {
                a.fill(stage);
            }
            b.fill(stage);
        }
        memory::commit_copies();
    }
}

/// How many products ahead of its own a tile's copy starts. Every product closes a group of copies, so at least one
/// group fewer than this follows the tile's, whatever other products have come between.
const fn lead(plan: Plan) -> u32 {
    if plan.pipeline.stages > 1 { plan.pipeline.stages - 1 } else { 1 }
}

/// Waits for a product's tiles, has `load` read its first step, and starts the copies of `later` tiles, and
/// with `gather` of those whose rows are not evenly spaced.
///
/// ptxas keeps the order of accesses to shared memory, so copies that started any sooner would hold up that step.
#[inline(always)]
pub(super) fn on_arrival<First, const COPIES: usize>(
    plan: Plan,
    later: [Transfer; COPIES],
    gather: impl FnOnce(),
    load: impl FnOnce() -> First,
) -> First {
    memory::await_earlier_copies(lead(plan) - 1);
    synchronize(plan);
    for transfer in &later {
        // SAFETY: every warp has loaded all of the product before.
        unsafe { transfer.start_if_ragged() };
    }
    gather();
    let first = load();
    for transfer in &later {
        // SAFETY: as above.
        unsafe { transfer.start_if_whole() };
    }
    memory::commit_copies();
    first
}
