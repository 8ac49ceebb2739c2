//! Products by `mma.sync`. A warp multiplies each of its bands of 16 rows by each of its strips of 8 columns.

use super::operand::Operand;
use super::transfer::Transfer;
use crate::lowering::{Plan, Side};
use crate::target::layout::{self, synchronize};
use crate::target::product::pairs;
use crate::target::ptx::{self, memory, mma};
use crate::{Axis, Float, Parameter, Tile, View};

/// The most bands that a warp holds.
const BANDS: usize = 4;

/// Multiplies views that reach over `tiles` tiles of `K`, at least one.
#[inline(always)]
pub(in crate::target) fn multiply_views<A: Parameter, B: Parameter<Element: Float>, M: Axis, K: Axis, N: Axis>(
    a: &View<'_, A, M, K>,
    b: &View<'_, B, K, N>,
    tiles: u32,
    mut sum: Tile<M, N>,
) -> Tile<M, N> {
    let (plan, group, mut tile) = (B::PLAN, ptx::thread() % 32 / 8, 0);
    let own = (16 * layout::warp(plan, Side::Rows) + group % 2 * 8, group / 2 * 8);
    let (mut left, mut right) = request(a, b, 0, false);
    loop {
        sum = add(
            // SAFETY: the tile has arrived, and the plan's bands and steps cover it exactly.
            #[inline(always)]
            |band, step| unsafe { left.matrices(own, (16 * plan.row_warps * band as u32, 16 * step as u32)) },
            &right,
            [left.look_ahead(), right.look_ahead()],
            sum,
        );
        tile += 1;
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
pub(in crate::target) fn multiply_tile<B: Parameter<Element: Float>, M: Axis, K: Axis, N: Axis>(
    a: Tile<M, K>,
    b: &View<'_, B, K, N>,
    sum: Tile<M, N>,
) -> Tile<M, N> {
    let pairs = pairs::<B::Element, M, K>(a, b.rows.live);
    let b = Operand::new(&b.with::<N, K>(b.columns, b.rows), false);
    refill::<B, B, M, K, N>(None, &b);
    add(
        #[inline(always)]
        |band, step| {
            let word = |index: usize| pairs.slot(2 * band + index % 2, 4 * step + index / 2 * 2);
            [word(0), word(1), word(2), word(3)]
        },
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
/// `left(band, step)` gives a band's left side for 16 indices along `K`.
///
/// The copies of `later` tiles start between its instructions, whose gaps they fill.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "a band's number also places it in both tiles")]
fn add<B: Parameter<Element: Float>, M: Axis, K: Axis, N: Axis, const COPIES: usize>(
    left: impl Fn(usize, usize) -> [u32; 4],
    right: &Operand<'_, B, N, K>,
    mut later: [Transfer; COPIES],
    mut sum: Tile<M, N>,
) -> Tile<M, N> {
    let (plan, group) = (B::PLAN, ptx::thread() % 32 / 8);
    let own = (32 * layout::warp(plan, Side::Columns) + group / 2 * 8, group % 2 * 8);
    let (steps, pairs) = (K::TILE as usize / 16, N::SLOTS / 4);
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
            let strips = unsafe { right.matrices(own, (first, 16 * step as u32)) };
            for band in 0..M::SLOTS / 2 {
                for strip in 0..2 {
                    let upper = 2 * band * N::SLOTS + 4 * pair + 2 * strip;
                    let (lower, slots) = (upper + N::SLOTS, sum.slots_mut());
                    let before = [slots[upper], slots[upper + 1], slots[lower], slots[lower + 1]];
                    [slots[upper], slots[upper + 1], slots[lower], slots[lower + 1]] =
                        mma::multiply::<B::Element>(bands[band], [strips[2 * strip], strips[2 * strip + 1]], before);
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
