//! Stores a sum's 16-bit elements in 16-byte units. As `mma.sync` leaves them a lane has only 4 adjacent bytes, so that
//! each store would fill half a sector in each of 8 rows. The four lanes of a row first trade words.

use crate::lowering::{Lowering, Side};
use crate::target::layout::{is_live, offset};
use crate::target::memory::run;
use crate::target::ptx::{self, convert::pack};
use crate::view::ValueOf;
use crate::{Dim, Parameter, Tile, View};

/// Whether [`store_units`] suits the view, given that all its columns are live.
pub(in crate::target) const fn stores_units<P: Parameter, R: Dim, C: Dim>() -> bool {
    let on_sm_80 = matches!(P::PLAN.lowering, Lowering::MmaSync);
    let paired = !P::LACKS_MEMBERS && size_of::<P::Element>() == 2 && run::<P, C>() == 2;
    on_sm_80 && paired && matches!(R::SIDE, Side::Rows) && C::TILE.is_multiple_of(32 * P::PLAN.layout.column_warps)
}

#[inline(always)]
pub(in crate::target) fn store_units<P: Parameter, R: Dim, C: Dim>(
    view: &View<'_, P, R, C>,
    tile: Tile<R, C, ValueOf<P>>,
) {
    // From a lane's first pair of columns to its first unit.
    let shift = 6 * (ptx::thread() % 4);
    for row in 0..R::SLOTS {
        let line = view.element(offset::<R>(row), 0);
        for first in (0..C::SLOTS / 8).map(|group| 8 * group) {
            let pair = |column| pack::<P::Element>(tile.slot(row, first + column), tile.slot(row, first + column + 1));
            let unit = transpose([pair(0), pair(2), pair(4), pair(6)]);
            let address = line.wrapping_add((offset::<C>(0) + shift) as usize);
            let address = address.wrapping_add((offset::<C>(first) - offset::<C>(0)) as usize);
            // SAFETY: the unit is live and aligned, and after the trade no other thread holds any of it.
            unsafe { ptx::memory::store(address, 16, unit, P::CACHE, is_live::<R>(row, view.rows.live)) };
        }
    }
}

/// Gives lane `i` of each four the words that they held at place `i`.
#[inline(always)]
fn transpose(mut words: [u32; 4]) -> [u32; 4] {
    for (distance, low, high) in [(1, 0, 1), (1, 2, 3), (2, 0, 2), (2, 1, 3)] {
        // With `if`, rustc would copy the shuffle into both arms.
        let upper = (ptx::thread() / distance % 2).wrapping_neg();
        let given = words[low] & upper | words[high] & !upper;
        let change = given ^ ptx::sync::exchange(given, distance);
        words[low] ^= change & upper;
        words[high] ^= change & !upper;
    }
    words
}
