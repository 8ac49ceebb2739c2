//! What a block fetches while the launch before it still runs. A decode step is bound by this latency.

use super::layout::{capacity, offset};
use super::memory::unpack_runs;
use super::ptx;
use crate::lowering::{Parameter, Path, Role, Side};
use crate::view::ValueOf;
use crate::{Dim, Tile, View};

/// Brings `Weights` closer: a staged tile into shared memory, in rows padded with zeros, and a vector that a
/// tensor-core kernel will need after its products into L1.
#[inline(always)]
pub fn stage<P: Parameter, R: Dim, C: Dim>(view: &View<'_, P, R, C>) {
    let size = size_of::<P::Element>() as u32;
    if let Path::Staged { offset } = P::PATH {
        let unit = if P::VECTOR == Some(C::ID) { 16 } else { size };
        let (across, threads) = (capacity::<C>() * size / unit, P::PLAN.threads());
        let units = capacity::<R>() * across;
        for turn in 0..units.div_ceil(threads) {
            let number = turn * threads + ptx::thread();
            let (row, column) = (number / across, number % across * (unit / size));
            let live =
                if row < view.rows.live { (view.columns.live.saturating_sub(column) * size).min(unit) } else { 0 };
            let wanted = (turn + 1) * threads <= units || number < units;
            // SAFETY: only live bytes are read, and the plan has room for `units`.
            unsafe {
                ptx::memory::copy_async(
                    ptx::shared() + offset + number * unit,
                    view.element(row, column),
                    unit,
                    live,
                    P::CACHE,
                    wanted,
                );
            }
        }
    } else if P::PLAN.role == Role::Computes && R::SIDE == Side::Neither {
        let column = ptx::thread() * (32 / size);
        // SAFETY: the element is live.
        unsafe { ptx::memory::prefetch_l1(view.element(0, column), column < view.columns.live) };
    }
}

/// Reads a staged tile.
#[inline(always)]
pub(super) fn load<P: Parameter, R: Dim, C: Dim>(_: &View<'_, P, R, C>) -> Tile<R, C, ValueOf<P>> {
    let Path::Staged { offset: start } = P::PATH else { unreachable!() };
    unpack_runs::<P, R, C>(
        #[inline(always)]
        |row, column, bytes| {
            let element = offset::<R>(row) * capacity::<C>() + offset::<C>(column);
            // SAFETY: `stage` filled every slot's place, before the barrier in `await_inputs`.
            unsafe { ptx::memory::load_shared(ptx::shared() + start + element * size_of::<P::Element>() as u32, bytes) }
        },
    )
}

/// Pulls the block's part of a tensor into L2. That cannot go stale, so it suits data that may yet change.
#[inline(always)]
pub fn prefetch<P: Parameter, R, C>(view: &View<'_, P, R, C>) {
    let bytes = (view.columns.live * size_of::<P::Element>() as u32).next_multiple_of(16);
    if P::PLAN.role != Role::Copies && P::VECTOR.is_some() && view.block.early.get() && bytes > 0 {
        // A warp issues these one lane at a time, so adjacent rows go to different warps.
        let warps = P::PLAN.threads() / 32;
        let mut row = ptx::thread() % 32 * warps + ptx::thread() / 32;
        while row < view.rows.live {
            // SAFETY: the row is live and aligned, and a read may run to the end of its last unit.
            unsafe { ptx::memory::prefetch_l2(view.element(row, 0), bytes, P::CACHE) };
            row += P::PLAN.threads();
        }
    }
}
