//! Prefix scans. An axis is dealt out to threads a run at a time, so a scan goes through those rounds in order, and in
//! each through a thread's run, then across lanes, then across warps. Backwards, each of those is mirrored.

use super::layout::{self, capacity, offset};
use super::ptx;
use super::reduce::{Scratch, from_words, replace_dead, word_of};
use crate::lowering::Side;
use crate::refusal::require;
use crate::{Axis, Dim, One, Tile, Value};

/// What [`scan`] relies on.
pub(crate) const fn assert_scans<A: Axis>() {
    if A::PLAN.uses_tensor_cores() {
        let remedy =
            "` lies along the rows, and a kernel with products scans only columns: put it last in the first output";
        require(matches!(A::SIDE, Side::Columns), &["`", A::NAME, remedy]);
        assert!(A::PLAN.layout.column_warps == 1, "a scan beside a product needs `warps = (rows, 1)`");
    }
}

#[inline(always)]
pub(crate) fn scan<R: Dim, A: Axis, E: Value>(
    tile: Tile<R, A, E>,
    live: u32,
    backwards: bool,
    identity: E,
    f: impl Fn(E, E) -> E,
) -> (Tile<R, A, E>, Tile<R, One, E>) {
    let mirror = #[inline(always)]
    |tile: Tile<R, A, E>| {
        Tile::<R, A, E>::from_slots(|row, column| {
            tile.slot(row, mirrored(column as u32, A::SLOTS as u32, backwards) as usize)
        })
    };
    let run = if A::SIDE == Side::Columns { A::PLAN.layout.run as usize } else { 1 };
    let (mut tile, mut carried) = (mirror(replace_dead(tile, live, identity)), Tile::<R, One, E>::full(identity));
    for round in 0..A::SLOTS / run {
        let first = round * run;
        for row in 0..R::SLOTS {
            for column in first + 1..first + run {
                tile.slots_mut()[row * A::SLOTS + column] = f(tile.slot(row, column - 1), tile.slot(row, column));
            }
        }
        let lanes = Tile::<R, One, _>::from_slots(
            #[inline(always)]
            |row, _| across_lanes::<A, E>(tile.slot(row, first + run - 1), backwards, identity, &f),
        );
        let warps = across_warps::<R, A, E>(lanes.map(|(_, total)| total), carried, backwards, &f);
        for row in 0..R::SLOTS {
            let before = f(warps.slot(row, 0).0, lanes.slot(row, 0).0);
            for column in first..first + run {
                tile.slots_mut()[row * A::SLOTS + column] = f(before, tile.slot(row, column));
            }
        }
        carried = warps.map(|(_, total)| total);
    }
    (mirror(tile), carried)
}

/// Which of `count` places this one is in the order of the scan.
#[inline(always)]
fn mirrored(place: u32, count: u32, backwards: bool) -> u32 {
    if backwards { count - 1 - place } else { place }
}

/// The total of the lanes before this one along `A`, and that of them all.
#[inline(always)]
fn across_lanes<A: Axis, E: Value>(mut value: E, backwards: bool, identity: E, f: &impl Fn(E, E) -> E) -> (E, E) {
    let lanes = A::PLAN.layout.lanes(A::SIDE);
    let lane = mirrored(layout::lane(A::PLAN, A::SIDE), lanes, backwards);
    let nearest = if A::SIDE == Side::Rows { A::PLAN.layout.column_lanes } else { 1 };
    let nearest = if backwards { nearest.wrapping_neg() } else { nearest };
    let number = |other: u32| ptx::thread().wrapping_add(other.wrapping_sub(lane).wrapping_mul(nearest));
    let held_by = |value: E, other: u32| from_words(|word| ptx::sync::read_lane(word_of(value, word), number(other)));
    for step in 0..lanes.ilog2() {
        let joined = f(held_by(value, lane.wrapping_sub(1 << step)), value);
        value = if lane >= 1 << step { joined } else { value };
    }
    let before = held_by(value, lane.wrapping_sub(1));
    (if lane > 0 { before } else { identity }, held_by(value, lanes - 1))
}

/// For each row, what is `carried` joined with the warps before this one along `A`, and with them all.
#[inline(always)]
fn across_warps<R: Dim, A: Axis, E: Value>(
    totals: Tile<R, One, E>,
    carried: Tile<R, One, E>,
    backwards: bool,
    f: &impl Fn(E, E) -> E,
) -> Tile<R, One, (E, E)> {
    if const { A::PLAN.layout.warps(A::SIDE) == 1 } {
        return Tile::from_slots(|row, _| (carried.slot(row, 0), f(carried.slot(row, 0), totals.slot(row, 0))));
    }
    let (plan, rows) = (A::PLAN, capacity::<R>());
    let warp = mirrored(layout::warp(plan, A::SIDE), plan.layout.warps(A::SIDE), backwards);
    let (partials, _) = Scratch::of::<R, A, E>();
    let first_lane = layout::lane(plan, A::SIDE) == 0 && layout::is_first_replica::<R, A>(plan);
    for row in 0..R::SLOTS {
        partials.write(warp * rows + offset::<R>(row), totals.slot(row, 0), first_lane);
    }
    layout::synchronize(plan);
    let joined = Tile::from_slots(
        #[inline(always)]
        |row, _| {
            let (mut before, mut total) = (carried.slot(row, 0), carried.slot(row, 0));
            for other in 0..plan.layout.warps(A::SIDE) {
                total = f(total, partials.read(other * rows + offset::<R>(row)));
                before = if other < warp { total } else { before };
            }
            (before, total)
        },
    );
    layout::synchronize(plan);
    joined
}
