//! Loads from a tensor that is contiguous along the axis that threads do not hold in runs. The block copies the tile to
//! shared memory in 16-byte units, and each thread picks its elements from there.

use super::layout::{self, capacity, offset};
use super::ptx;
use crate::lowering::{Path, Side};
use crate::view::ValueOf;
use crate::{Dim, Parameter, Tile, View};

/// Whether a view with these dimensions is a tile of such a tensor, in the tensor's own order.
pub(super) const fn applies<P: Parameter, R: Dim, C: Dim>() -> bool {
    matches!((P::PATH, R::SIDE, C::SIDE), (Path::Transposed { .. }, Side::Columns, Side::Rows))
}

#[inline(always)]
pub(super) fn load<P: Parameter, R: Dim, C: Dim>(view: &View<'_, P, R, C>) -> Tile<R, C, ValueOf<P>> {
    let Path::Transposed { offset: start } = P::PATH else { unreachable!() };
    let (plan, size, buffer) = (P::PLAN, size_of::<P::Element>() as u32, ptx::shared() + start);
    let across = (capacity::<C>() * size).div_ceil(16);
    let place = |row: u32, column: u32| plan.layout.transposed_offset(row, capacity::<C>() * size) + column * size;

    let units = capacity::<R>() * across;
    for turn in 0..units.div_ceil(plan.layout.threads()) {
        let number = turn * plan.layout.threads() + ptx::thread();
        let (row, column) = (number / across, number % across * (16 / size));
        let live = if row < view.rows.live && view.present {
            (view.columns.live.saturating_sub(column) * size).min(16)
        } else {
            0
        };
        let wanted = (turn + 1) * plan.layout.threads() <= units || number < units;
        // SAFETY: only live bytes are read, and the plan has room for every place.
        unsafe { ptx::memory::copy_async(buffer + place(row, column), view.element(row, column), 16, live, wanted) };
    }
    ptx::memory::await_copies();
    layout::synchronize(plan);

    // A thread's first row starts a run, so each slot lies a constant distance from its first.
    let (first_row, first_column) = (offset::<R>(0), offset::<C>(0));
    let first = buffer + place(first_row, first_column);
    let tile = Tile::from_slots(
        #[inline(always)]
        |row, column| {
            let address = first + place(offset::<R>(row) - first_row, offset::<C>(column) - first_column);
            // SAFETY: the copies have filled every place.
            ptx::convert::unpack::<P::Element>(&unsafe { ptx::memory::load_shared(address, size as usize) }, 0)
        },
    );
    // The next load will fill the buffer again.
    layout::synchronize(plan);
    tile
}
