//! A matrix times a vector. In a decode step this is most of what a block does after its wait, so instructions count.

use super::layout::{capacity, is_live};
use super::memory::run;
use super::ptx::convert::{join, round, unpack, widen_four};
use super::reduce::{across_slots, across_threads, last_run, only_last_run_is_ragged, replace_dead, replace_dead_from};
use super::{load, ptx, staging};
use crate::lowering::Path;
use crate::{Axis, Float, One, Parameter, Tile, View};

#[inline(always)]
pub(crate) fn dot<P: Parameter<Element: Float>, R: Axis, C: Axis>(
    view: &View<'_, P, R, C>,
    vector: Tile<One, C>,
) -> Tile<R, One> {
    let (vector, add) = (live_part(vector, view.columns.live), |a, b| a + b);
    // Staging has put zeros in what is dead.
    let matrix = if is_staged::<P>() { load(view) } else { replace_dead(load(view), view.columns.live, 0.0) };
    let products = Tile::<R, C>::from_slots(|row, column| matrix.slot(row, column) * vector.slot(0, column));
    across_threads::<R, C, f32>(across_slots(products, &add), &add)
}

/// One `mma` multiplies four of each lane's columns in two of its rows, where widening them to `f32` takes 20
/// instructions or more. For 16-bit weights its latency costs more than it saves.
///
/// It needs no other layout. Each four lanes give it their weights as a row of its left side, and their part of the
/// vector as the same column of its right side. So their sums lie on the result's diagonal, and the rest is dropped.
#[inline(always)]
pub(crate) fn dot_narrow<T: Float, P: Parameter<Element: Float>, R: Axis, C: Axis>(
    view: &View<'_, P, R, C>,
    vector: Tile<One, C>,
) -> Tile<R, One> {
    let (run, live) = (run::<P, C>(), view.columns.live);
    if const { !is_staged::<P>() || P::PLAN.layout.column_lanes < 4 } || run < 4 {
        return dot(view, vector.map(|value| unpack::<T>(&[round::<T>(value).into(); 4], 0)));
    }
    let pairs = pairs::<T, C>(vector, live);
    // With few rows, two chains of sums hide the instruction's latency.
    let (chains, mut sums) = (if R::SLOTS > 2 { 1 } else { 2 }, Tile::<R, One, [u32; 4]>::full([0; 4]));
    let mut spare = [0; 4];
    for first in (0..C::SLOTS / run).map(|number| number * run) {
        for upper in (0..R::SLOTS.div_ceil(2)).map(|number| 2 * number) {
            let fetch = |row| {
                if row < R::SLOTS { staging::fetch::<P, R, C>(row, first, run) } else { [0; 4] }
            };
            let (above, below) = (fetch(upper), fetch(upper + 1));
            for four in 0..run / 4 {
                let (above, below) =
                    (widen_four::<P::Element, T>(above[four]), widen_four::<P::Element, T>(below[four]));
                let column = first + 4 * four;
                let sum = if column / 4 % chains == 0 { &mut sums.slots_mut()[upper] } else { &mut spare };
                *sum = ptx::mma::multiply::<T>(
                    [above[0], below[0], above[1], below[1]],
                    [pairs.slot(0, column), pairs.slot(0, column + 2)],
                    *sum,
                );
            }
        }
    }
    let (group, member) = (ptx::thread() % 32 / 4, ptx::thread() % 4);
    // With `if`, LLVM would index the sums, and so keep them in memory.
    let odd = (group % 2).wrapping_neg();
    let diagonal = |sum: [u32; 4], row: usize| f32::from_bits(sum[row % 2 * 2] & !odd | sum[row % 2 * 2 + 1] & odd);
    let own = Tile::from_slots(|row, _| {
        let sum = diagonal(sums.slot(row & !1, 0), row);
        let sum = if chains == 1 { sum } else { sum + diagonal(spare, row) };
        if member == group / 2 { sum } else { 0.0 }
    });
    across_threads::<R, C, f32>(own, &|a, b| a + b)
}

/// The vector as `T`, with zeros for what is dead. Each even slot gets its own element and the next.
#[inline(always)]
fn pairs<T: Float, C: Axis>(vector: Tile<One, C>, live: u32) -> Tile<One, C, u32> {
    let pairs: Tile<One, C, u32> =
        Tile::from_slots(|_, column| join(round::<T>(vector.slot(0, column)), round::<T>(vector.slot(0, column | 1))));
    let half = |column, bits| if is_live::<C>(column, live) { bits } else { 0 };
    let kept = |column| half(column, 0xffff) | half(column | 1, 0xffff_0000);
    let from =
        |first| Tile::from_slots(|_, column| pairs.slot(0, column) & if column < first { !0 } else { kept(column) });
    if only_last_run_is_ragged::<C>(live) { from(last_run::<C>()) } else { from(0) }
}

const fn is_staged<P: Parameter>() -> bool {
    matches!(P::PATH, Path::Staged { .. })
}

#[inline(always)]
fn live_part<C: Axis>(vector: Tile<One, C>, live: u32) -> Tile<One, C> {
    if live == capacity::<C>() {
        vector
    } else if only_last_run_is_ragged::<C>(live) {
        replace_dead_from(vector, live, 0.0, last_run::<C>())
    } else {
        replace_dead(vector, live, 0.0)
    }
}
