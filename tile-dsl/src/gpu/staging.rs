//! What a block fetches while the launch before it still runs. A decode step is bound by this latency.

use super::layout::{self, capacity, offset};
use super::memory::unpack_runs;
use super::split::Share;
use super::{Block, packed, ptx};
use crate::lowering::{Cache, Lowering, PACKED_BLOCK, Path, Side};
use crate::view::ValueOf;
use crate::{Dim, Parameter, Tile, View};

/// Brings `Weights` closer: a staged tile into shared memory, in rows padded with zeros, and any other into L2.
#[inline(always)]
pub fn stage<P: Parameter, R: Dim, C: Dim>(block: &Block, view: &View<'_, P, R, C>) {
    let Path::Staged { offset: start } = P::PATH else { return prefetch(block, view) };
    let (plan, size) = (P::PLAN, size_of::<P::Element>() as u32);
    let (unit, stride) = if P::VECTOR == Some(C::ID) { (16, 1) } else { (size, view.columns.stride) };
    // A row's units are dealt out over the threads that share the row, and a lone row's over all.
    let (place, sharers) = match R::SIDE {
        Side::Rows => (layout::place(plan, Side::Columns), plan.layout.column_lanes * plan.layout.column_warps),
        _ => (ptx::thread(), plan.layout.threads()),
    };
    let (width, step) = (capacity::<C>(), sharers * unit / size);
    for slot in 0..R::SLOTS {
        let (row, first) = (offset::<R>(slot), place * unit / size);
        let (from, to) = (view.element(row, first), ptx::shared() + start + (row * width + first) * size);
        for skipped in (0..width.div_ceil(step)).map(|turn| turn * step) {
            let live = (view.columns.live.saturating_sub(first + skipped) * size).min(unit);
            let (live, wanted) = (
                if row < view.rows.live && view.present { live } else { 0 },
                skipped + step <= width || first + skipped < width,
            );
            // SAFETY: only live bytes are read, and the plan has room for whole rows.
            unsafe {
                ptx::memory::copy_async(
                    to + skipped * size,
                    from.wrapping_add(skipped as usize * stride),
                    unit,
                    live,
                    wanted,
                )
            };
        }
    }
}

/// Reads a staged tile.
#[inline(always)]
pub(super) fn load<P: Parameter, R: Dim, C: Dim>(_: &View<'_, P, R, C>) -> Tile<R, C, ValueOf<P>> {
    unpack_runs::<P, R, C>(
        #[inline(always)]
        |row, column, bytes| fetch::<P, R, C>(row, column, bytes),
    )
}

/// The packed run of a staged tile that starts at these slots.
#[inline(always)]
pub(super) fn fetch<P: Parameter, R: Dim, C: Dim>(row: usize, column: usize, bytes: usize) -> [u32; 4] {
    let Path::Staged { offset: start } = P::PATH else { unreachable!() };
    let element = offset::<R>(row) * capacity::<C>() + offset::<C>(column);
    // SAFETY: `stage` filled every slot's place, before the barrier in `await_inputs`.
    unsafe { ptx::memory::load_shared(ptx::shared() + start + element * size_of::<P::Element>() as u32, bytes) }
}

/// What a block prefetches of an operand that is read once. The copies queue behind the prefetch, so more is slower.
const HEAD_START_BYTES: u32 = 32 << 10;

/// Pulls the block's part of a tensor into L2. That cannot go stale, so it suits data that may yet change.
///
/// An optional view's own `block` doubles as its `None`, and reading through that would force the block into memory.
#[inline(always)]
pub fn prefetch<P: Parameter, R, C>(block: &Block, view: &View<'_, P, R, C>) {
    if const {
        let is_uneven_operand = !View::<P, R, C>::LINEAR && P::PLAN.uses_tensor_cores();
        P::PLAN.is_producer() || P::SPARSE || P::VECTOR.is_none() || is_uneven_operand
    } {
        return;
    }
    let (mut first, mut live) = (0, view.columns.live);
    if let Some(split) = P::PLAN.split.filter(|split| P::VECTOR == Some(split.axis)) {
        let share = Share::of(block.part.get(), 0, live, split.tile);
        (first, live) = (share.start, share.end.saturating_sub(share.start));
    }
    if const { matches!(P::PATH, Path::Fetched) } {
        let blocks = if P::PLAN.lowering == Lowering::Sliced { 2 * P::PLAN.layout.slices } else { packed::LEAD };
        if block.early.get() {
            view.ask_for(view.format(), first / PACKED_BLOCK, blocks);
        }
        return;
    }
    let mut bytes = live.saturating_mul(size_of::<P::Element>() as u32).min(1 << 30).next_multiple_of(16);
    // The blocks' operands together may be larger than L2, so each asks for no more than its pipeline holds.
    if let Path::Streamed { .. } = P::PATH {
        let pipeline = P::PLAN.pipeline;
        let held = if P::CACHE == Cache::Stream { HEAD_START_BYTES } else { pipeline.stages * pipeline.stage_bytes };
        bytes = bytes.min(held / view.rows.live.max(1) / 128 * 128);
    }
    if block.early.get() && view.present && bytes > 0 {
        // A warp issues these one lane at a time, so adjacent rows go to different warps.
        let warps = P::PLAN.layout.threads() / 32;
        let mut row = ptx::thread() % 32 * warps + ptx::thread() / 32;
        while row < view.rows.live {
            let (address, is_found) = if const { View::<P, R, C>::LINEAR } {
                (view.element(row, first), true)
            } else {
                view.find(row, first)
            };
            if is_found {
                // SAFETY: the row is live and aligned, and a read may run to the end of its last unit.
                unsafe { ptx::memory::prefetch_l2(address, bytes, P::CACHE) };
            }
            row += P::PLAN.layout.threads();
        }
    }
}
