//! Products by `mma.sync`. A warp multiplies each of its bands of 16 rows by each of its strips of 8 columns.

use super::operand::Operand;
use super::transfer::Transfer;
use crate::lowering::{Plan, Side};
use crate::target::fragments::{self, GroupPositions};
use crate::target::layout::{self, synchronize};
use crate::target::ptx::{self, memory, mma};
use crate::target::reduce::{from_words, word_of};
use crate::{Axis, Float, One, Parameter, Tile, Value, View};

/// The most bands that a warp holds.
const BANDS: usize = 4;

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
    let (plan, group, mut tile) = (B::PLAN, ptx::thread() % 32 / 8, 0);
    let own = (16 * layout::warp(plan, Side::Rows) + group % 2 * 8, group / 2 * 8);
    let (mut left, mut right) = request(a, b, 0, false);
    let mut positions = GroupPositions::load(a, 0);
    loop {
        let later = GroupPositions::load(a, tile + 1);
        sum = add(
            // SAFETY: the tile has arrived, and the plan's bands and steps cover it exactly.
            #[inline(always)]
            |band, step| unsafe {
                if const { size_of::<A::Element>() < size_of::<B::Element>() } {
                    left.widened::<B::Element>(band, step)
                } else {
                    left.matrices(own, (16 * plan.row_warps * band as u32, 16 * step as u32))
                }
            },
            A::SPARSE.then_some(positions.by_halves()),
            &right,
            [left.look_ahead(), right.look_ahead()],
            sum,
        );
        (tile, positions) = (tile + 1, later);
        if tile == tiles {
            return sum;
        }
        (left, right) = request(a, b, tile, true);
    }
}

/// Tile `number` of both operands, with their copies started.
#[inline(always)]
fn request<'a, 'b, A: Parameter, B: Parameter, M: Axis, K: Axis, N: Axis>(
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

#[inline(always)]
pub(in crate::target) fn multiply_tile<B: Parameter<Element: Float>, M: Axis, K: Axis, N: Axis, Sum: Value>(
    a: Tile<M, K>,
    b: &View<'_, B, K, N>,
    sum: Tile<M, N, Sum>,
) -> Tile<M, N, Sum> {
    let words = fragments::rounded::<B::Element, M, K>(a, b.rows.live);
    let b = Operand::new(&b.with::<N, K>(b.columns, b.rows), false);
    refill::<B, B, M, K, N>(None, &b);
    add(
        #[inline(always)]
        |band, step| fragments::of_step::<B::Element, M, K, _>(&words, band, step),
        None,
        &b,
        [b.look_ahead()],
        sum,
    )
}

/// Starts to fill afresh the rings that lack their current tiles.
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
        // SAFETY: a stale ring has just been drained.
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

/// Waits for a product's tiles, and adds it to `sum`.
/// `left(band, step)` gives a band's left side for a step. With `positions` it is sparse, and spans two of `right`'s.
///
/// The copies of `later` tiles start between its instructions, whose gaps they fill.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "a band's number also places it in both tiles")]
fn add<B: Parameter<Element: Float>, M: Axis, K: Axis, N: Axis, Sum: Value, const COPIES: usize>(
    left: impl Fn(usize, usize) -> [u32; 4],
    positions: Option<Tile<M, One, u32>>,
    right: &Operand<'_, B, N, K>,
    mut later: [Transfer; COPIES],
    mut sum: Tile<M, N, Sum>,
) -> Tile<M, N, Sum> {
    let (plan, group) = (B::PLAN, ptx::thread() % 32 / 8);
    let own = (32 * layout::warp(plan, Side::Columns) + group / 2 * 8, group % 2 * 8);
    let words = if positions.is_some() { 32 } else { 16 };
    let (steps, pairs) = (K::TILE as usize * size_of::<B::Element>() / 2 / words as usize, N::SLOTS / 4);
    // Copies that the very next product needs must start early.
    let shares = if lead(plan) > 1 { steps * pairs } else { (steps * pairs).div_ceil(2) };
    memory::await_earlier_copies(lead(plan) - 1);
    synchronize(plan);
    for transfer in &later {
        // SAFETY: every warp has ended the product before.
        unsafe { transfer.start_if_ragged() };
    }
    for step in 0..steps {
        let mut bands = [[0; 4]; BANDS];
        for band in 0..M::SLOTS / 2 {
            bands[band] = left(band, step);
        }
        for pair in 0..pairs {
            let first = pair as u32 / 2 * 32 * plan.column_warps + pair as u32 % 2 * 16;
            // SAFETY: the tile has arrived, and the plan's strips and steps cover it exactly.
            let load = |skipped| unsafe { right.matrices(own, (first, words * step as u32 + skipped)) };
            let (strips, further) = (load(0), if positions.is_some() { load(16) } else { [0; 4] });
            for band in 0..M::SLOTS / 2 {
                for strip in 0..2 {
                    let upper = 2 * band * N::SLOTS + 4 * pair + 2 * strip;
                    let (lower, slots) = (upper + N::SLOTS, sum.slots_mut());
                    let word = |slot: usize| word_of(slots[slot], 0);
                    let before = [word(upper), word(upper + 1), word(lower), word(lower + 1)];
                    let b = [strips[2 * strip], strips[2 * strip + 1], further[2 * strip], further[2 * strip + 1]];
                    let after = match positions.map(|halves| fragments::positions_of_step(&halves, band, step)) {
                        Some(positions) => mma::multiply_sparse::<B::Element>(bands[band], positions, b, before),
                        None => mma::multiply::<B::Element>(bands[band], [b[0], b[1]], before),
                    };
                    let value = |word: usize| from_words(|_| after[word]);
                    [slots[upper], slots[upper + 1], slots[lower], slots[lower + 1]] =
                        [value(0), value(1), value(2), value(3)];
                }
            }
            for transfer in &mut later {
                // SAFETY: every warp has ended the product before.
                unsafe { transfer.start_share((step * pairs + pair) as u32, shares as u32) };
            }
        }
    }
    memory::commit_copies();
    sum
}
