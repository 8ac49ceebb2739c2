//! Which thread holds which element of a tile.
//!
//! A thread has a place among the threads along the rows, and another among those along the columns. An axis is dealt
//! out over the threads of its side, and a tile that lacks a side is replicated over it. A product's sum is the
//! case of 4 lanes to a row and runs of 2, except that each warp holds 16 adjacent rows and 32 adjacent columns.

use super::ptx;
use crate::lowering::{Plan, Side};
use crate::refusal::require;
use crate::{Dim, Tile};

/// This thread's place among its warp's lanes along `side`.
#[inline(always)]
pub(super) fn lane(plan: Plan, side: Side) -> u32 {
    let below = if side == Side::Rows { plan.layout.column_lanes } else { 1 };
    ptx::thread() / below % plan.layout.lanes(side)
}

/// This warp's place among the warps along `side`.
#[inline(always)]
pub(super) fn warp(plan: Plan, side: Side) -> u32 {
    let below = if side == Side::Rows { plan.layout.column_warps } else { 1 };
    ptx::thread() / 32 / below % plan.layout.warps(side)
}

/// This thread's place among all the threads along `side`.
#[inline(always)]
pub(super) fn place(plan: Plan, side: Side) -> u32 {
    warp(plan, side) * plan.layout.lanes(side) + lane(plan, side)
}

/// Which slice of a product's loop this warp takes.
#[inline(always)]
pub(super) fn slice(plan: Plan) -> u32 {
    if plan.layout.slices > 1 { ptx::thread() / 32 } else { 0 }
}

/// Which index of the tile this thread's slot holds.
#[inline(always)]
pub(crate) fn offset<A: Dim>(slot: usize) -> u32 {
    let (plan, slot) = (A::PLAN, slot as u32);
    let (lane, warp) = (lane(plan, A::SIDE), warp(plan, A::SIDE));
    let (place, threads) = (place(plan, A::SIDE), plan.layout.along(A::SIDE));
    match A::SIDE {
        Side::Neither => 0,
        Side::Columns if plan.uses_tensor_cores() => {
            32 * warp + 2 * lane + (slot / 8 * 32 * plan.layout.column_warps + slot / 2 % 4 * 8 + slot % 2)
        }
        Side::Columns => {
            place * plan.layout.run + (slot / plan.layout.run * threads * plan.layout.run + slot % plan.layout.run)
        }
        Side::Rows if !plan.uses_tensor_cores() => place + slot * threads,
        Side::Rows => 16 * warp + lane + (slot / 2 * 2 * threads + slot % 2 * 8),
    }
}

/// What [`partner`] relies on.
pub(crate) const fn assert_columns<C: Dim>() {
    let remedy = "` lies along the rows in this kernel, and only columns pair up: put it last in the first matrix";
    require(matches!(C::SIDE, Side::Columns), &["`", C::NAME, remedy]);
}

/// The other element of a slot's pair of columns. It is in the same run, or else in the next lane.
#[inline(always)]
pub(crate) fn partner<R: Dim, C: Dim>(tile: &Tile<R, C>, row: usize, column: usize) -> f32 {
    if C::PLAN.layout.run > 1 {
        tile.slot(row, column ^ 1)
    } else {
        f32::from_bits(ptx::sync::exchange(tile.slot(row, column).to_bits(), 1))
    }
}

/// The indices that all threads' slots cover: the tile size, rounded up.
pub(super) const fn capacity<A: Dim>() -> u32 {
    A::SLOTS as u32 * A::PLAN.layout.along(A::SIDE)
}

/// Whether the slot's index is under `live`. In this form each slot costs one comparison with a constant.
#[inline(always)]
pub(super) fn is_live<A: Dim>(slot: usize, live: u32) -> bool {
    let first = offset::<A>(0);
    (offset::<A>(slot) - first).cast_signed() < live.wrapping_sub(first).cast_signed()
}

/// Whether several threads hold each element of a `Tile<R, C>`.
#[inline(always)]
pub(super) fn is_replicated<R: Dim, C: Dim>(plan: Plan) -> bool {
    let over = |side| R::SIDE != side && C::SIDE != side && plan.layout.along(side) > 1;
    over(Side::Rows) || over(Side::Columns) || plan.layout.slices > 1
}

/// Whether this thread holds the first replica of its elements of a `Tile<R, C>`.
#[inline(always)]
pub(crate) fn is_first_replica<R: Dim, C: Dim>(plan: Plan) -> bool {
    let first = |side| R::SIDE == side || C::SIDE == side || lane(plan, side) + warp(plan, side) == 0;
    first(Side::Rows) & first(Side::Columns) & (slice(plan) == 0)
}

/// Where byte `byte` of row `row` lies in a box of shared memory, 128 bytes wide, that starts at a multiple of 1024.
#[inline(always)]
pub(super) fn swizzle(row: u32, byte: u32) -> u32 {
    128 * row + (byte ^ (row % 8 * 16))
}

/// A barrier for all the threads that hold tiles.
#[inline(always)]
pub(super) fn synchronize(plan: Plan) {
    ptx::sync::barrier(1, plan.layout.threads());
}
