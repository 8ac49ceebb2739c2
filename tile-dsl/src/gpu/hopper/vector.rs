//! Vectors that a loop loads between its products. The producer is a tile or more ahead, so it brings them into L1,
//! and the tensor cores do not stand idle while the consumers wait for L2.

use crate::target::ptx;
use crate::{Dim, Parameter, View};

/// What L1 fetches at a time.
const SECTOR_BYTES: usize = 32;

/// The producer's part in a load.
#[inline(always)]
pub(in crate::target) fn fetch_ahead<P: Parameter, R: Dim, C: Dim>(view: &View<'_, P, R, C>) {
    if const { is_looped_vector::<P, R, C>() } {
        fetch(&view.with::<C, R>(view.columns, view.rows));
    } else if const { is_looped_vector::<P, C, R>() } {
        fetch(view);
    }
}

/// Whether a view is one contiguous line along looped axis `A`, of a tensor that the kernel does not write.
const fn is_looped_vector<P: Parameter, A: Dim, Other: Dim>() -> bool {
    let is_contiguous = matches!(P::VECTOR, Some(axis) if axis == A::ID) && View::<P, A, Other>::LINEAR;
    A::LOOPED && Other::TILE == 1 && is_contiguous && !P::READ_BACK
}

/// Loads an element of each sector. With `prefetch.global.L1` in place of the loads, most of the wait remains. A
/// partial tile is left to the consumers, since the producer has too few registers to mask it.
#[inline(always)]
fn fetch<P: Parameter, R, C: Dim>(view: &View<'_, P, R, C>) {
    if !view.present || view.rows.live == 0 || view.columns.live < C::TILE {
        return;
    }
    view.block.await_launch_before();
    let (bytes, mut words) = (size_of::<P::Element>(), 0);
    for sector in 0..(C::TILE as usize * bytes).div_ceil(SECTOR_BYTES) {
        let address = view.element(0, 0).wrapping_byte_add(sector * SECTOR_BYTES);
        // SAFETY: all of the tile is live, and its elements are adjacent.
        words ^= unsafe { ptx::memory::load(address, bytes, P::CACHE, true)[0] };
    }
    ptx::sync::keep(words);
}
