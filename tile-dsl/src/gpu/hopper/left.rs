//! The forms in which wgmma takes a product's left side. Each gives a [`Left`] for a band of rows and a step along
//! them.

use super::operand::Operand;
use crate::target::fragments::{self, GroupPositions};
use crate::target::ptx::wgmma::{self, Descriptor, Left, Word};
use crate::{Axis, Dim, Float, Parameter, Tile};

/// This warpgroup's rows of an operand.
#[inline(always)]
pub(super) fn shared<P: Parameter, M: Axis, K: Axis>(a: &Operand<'_, P, M, K>) -> impl Fn(usize, usize) -> Left {
    |band, step| Left::Shared(descriptor(a, band, step))
}

#[inline(always)]
pub(super) fn sparse<P: Parameter, M: Axis, K: Axis>(
    a: &Operand<'_, P, M, K>,
    positions: GroupPositions<M>,
) -> impl Fn(usize, usize) -> Left {
    let halves = pinned(positions.by_halves(), 1);
    move |band, step| Left::Sparse(descriptor(a, band, step), fragments::positions_of_step(&halves, band, step))
}

/// The result of [`rounded`] or [`widened`].
#[inline(always)]
pub(super) fn registers<T: Float, M: Axis, K: Axis>(words: &Tile<M, K, u32>) -> impl Fn(usize, usize) -> Left {
    |band, step| Left::Registers(fragments::of_step::<T, M, K, _>(words, band, step).map(Word::new))
}

/// A tile as words of `T`, with zeros past the `live` columns.
#[inline(always)]
pub(super) fn rounded<T: Float, M: Axis, K: Axis>(tile: Tile<M, K>, live: u32) -> Tile<M, K, u32> {
    pinned(fragments::rounded::<T, M, K>(tile, live), 4 / size_of::<T>())
}

/// An 8-bit operand as words of `T`.
///
/// # Safety
/// It must have arrived.
#[inline(always)]
pub(super) unsafe fn widened<T: Float, P: Parameter<Element: Float>, M: Axis, K: Axis>(
    a: &Operand<'_, P, M, K>,
) -> Tile<M, K, u32> {
    let words = Tile::from_slots(
        #[inline(always)]
        // SAFETY: the caller's promise, and each pair of slots is a half-step of the tile.
        |row, column| match column % 2 {
            0 => unsafe { fragments::widened::<P::Element, T, M>(a.address, row, column / 2) },
            _ => 0,
        },
    );
    pinned(words, 2)
}

#[inline(always)]
fn descriptor<P: Parameter, M: Axis, K: Axis>(a: &Operand<'_, P, M, K>, band: usize, step: usize) -> Descriptor {
    let first = 64 * a.warpgroup() + 16 * P::PLAN.layout.row_warps * band as u32;
    a.descriptor(first, Operand::<P, M, K>::DEPTH * step as u32)
}

/// Has every `stride`th slot computed by now: a product's registers must be ready before the fence that it starts with.
#[inline(always)]
pub(super) fn pinned<R: Dim, C: Dim>(words: Tile<R, C, u32>, stride: usize) -> Tile<R, C, u32> {
    Tile::from_slots(
        #[inline(always)]
        |row, column| {
            let mut word = Word::new(words.slot(row, column));
            if column % stride == 0 {
                wgmma::pin(&mut word);
            }
            // SAFETY: `pin` changes nothing.
            unsafe { word.assume_init() }
        },
    )
}
