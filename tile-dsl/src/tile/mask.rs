//! Choosing between elements.

use crate::axis::groups;
use crate::refusal::require;
use crate::{Axis, Dim, Span, Tile, target};
use core::marker::PhantomData;

/// Says which elements of a `Tile<R, C>` to keep: a tile of `bool`, [`Span::up_to`] or [`Span::within`].
#[diagnostic::on_unimplemented(message = "`{Self}` is not a mask over axes `({R}, {C})`")]
pub trait Mask<R: Dim, C: Dim> {
    /// True only if the mask is known, alike in all of a block's threads, to keep everything.
    fn keeps_all(&self) -> bool;
    fn keeps(&self, row: usize, column: usize) -> bool;
}

impl<R: Dim, C: Dim> Mask<R, C> for Tile<R, C, bool> {
    #[inline(always)]
    fn keeps_all(&self) -> bool {
        false
    }

    #[inline(always)]
    fn keeps(&self, row: usize, column: usize) -> bool {
        self.slot(row, column)
    }
}

/// The elements whose column index is at most their row index.
pub struct Triangle<R, C> {
    /// The first row's index less the first column's.
    lead: i32,
    /// The rows that stand for one index.
    members: u32,
    axes: PhantomData<(R, C)>,
}

impl<R: Axis, C: Axis> Triangle<R, C> {
    #[inline(always)]
    fn new(rows: Span<R>, columns: Span<C>) -> Self {
        const { require(!C::GROUPED, &["`", C::NAME, "` has groups, so it has no causal mask: compare its `index()`"]) };
        Self { lead: rows.first().saturating_sub(columns.first()), members: rows.members, axes: PhantomData }
    }

    /// An element's row index and its column index, less that of the thread's first column. So the second is a constant.
    #[inline(always)]
    fn indices(&self, row: usize, column: usize) -> (i32, i32) {
        let first = target::offset::<C>(0);
        let below = groups::<R>(target::offset::<R>(row), self.members);
        let reach = self.lead.wrapping_add_unsigned(below).wrapping_sub_unsigned(first);
        (reach, (target::offset::<C>(column) - first).cast_signed())
    }
}

impl<R: Axis, C: Axis> Mask<R, C> for Triangle<R, C> {
    #[inline(always)]
    fn keeps_all(&self) -> bool {
        self.lead >= C::TILE.cast_signed() - 1
    }

    #[inline(always)]
    fn keeps(&self, row: usize, column: usize) -> bool {
        let (row, column) = self.indices(row, column);
        column <= row
    }
}

/// The elements of a triangle that lie on its first `width` diagonals.
pub struct Band<R, C> {
    triangle: Triangle<R, C>,
    width: i32,
}

impl<R: Axis, C: Axis> Mask<R, C> for Band<R, C> {
    #[inline(always)]
    fn keeps_all(&self) -> bool {
        self.triangle.keeps_all() & (self.triangle.lead <= self.width - R::TILE.cast_signed())
    }

    #[inline(always)]
    fn keeps(&self, row: usize, column: usize) -> bool {
        let (row, column) = self.triangle.indices(row, column);
        row.wrapping_sub(column).cast_unsigned() < self.width.cast_unsigned()
    }
}

impl<C: Axis> Span<C> {
    /// The causal mask: keeps the indices of this axis that are at most the index of `rows`.
    /// It costs nothing on tiles that lie wholly under the diagonal.
    #[inline(always)]
    pub fn up_to<R: Axis>(self, rows: Span<R>) -> impl Mask<R, C> {
        Triangle::new(rows, self)
    }

    /// The mask of a sliding window: keeps the `window` indices of this axis that end at the index of `rows`.
    /// It costs nothing on tiles that lie wholly inside.
    #[inline(always)]
    pub fn within<R: Axis>(self, window: i32, rows: Span<R>) -> impl Mask<R, C> {
        Band { triangle: Triangle::new(rows, self), width: window.max(0) }
    }
}

impl<R: Dim, C: Dim, E: Copy> Tile<R, C, E> {
    /// Keeps the elements that `mask` picks, a tile of `bool` or a span's own, and replaces the rest by `fill`.
    #[inline(always)]
    pub fn mask(self, mask: impl Mask<R, C>, fill: E) -> Self {
        if mask.keeps_all() {
            return self;
        }
        Self::from_slots(|row, column| if mask.keeps(row, column) { self.slot(row, column) } else { fill })
    }
}
