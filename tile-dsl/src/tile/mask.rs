//! Choosing between elements.

use crate::axis::groups;
use crate::refusal::require;
use crate::{Axis, Dim, Span, Tile, target};

/// Says which elements of a `Tile<R, C>` to keep: a tile of `bool`, or [`Span::up_to`].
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
    axes: core::marker::PhantomData<(R, C)>,
}

impl<R: Axis, C: Axis> Mask<R, C> for Triangle<R, C> {
    #[inline(always)]
    fn keeps_all(&self) -> bool {
        self.lead >= C::TILE.cast_signed() - 1
    }

    #[inline(always)]
    fn keeps(&self, row: usize, column: usize) -> bool {
        // With the column's offset split like this, each element costs one comparison with a constant.
        let first = target::offset::<C>(0);
        let below = groups::<R>(target::offset::<R>(row), self.members);
        let reach = self.lead.wrapping_add_unsigned(below).wrapping_sub_unsigned(first);
        (target::offset::<C>(column) - first).cast_signed() <= reach
    }
}

impl<C: Axis> Span<C> {
    /// The causal mask: keeps the indices of this axis that are at most the index of `rows`.
    /// It costs nothing on tiles that lie wholly under the diagonal.
    #[inline(always)]
    pub fn up_to<R: Axis>(self, rows: Span<R>) -> impl Mask<R, C> {
        const { require(!C::GROUPED, &["`", C::NAME, "` has groups, so `up_to` cannot mask it: compare its `index()`"]) };
        Triangle {
            lead: rows.first().saturating_sub(self.first()),
            members: rows.members,
            axes: core::marker::PhantomData,
        }
    }
}

impl<R: Dim, C: Dim, E: Copy> Tile<R, C, E> {
    /// Keeps the elements that `mask` picks, a tile of `bool` or [`Span::up_to`], and replaces the rest by `fill`.
    #[inline(always)]
    pub fn mask(self, mask: impl Mask<R, C>, fill: E) -> Self {
        if mask.keeps_all() {
            return self;
        }
        Self::from_slots(|row, column| if mask.keeps(row, column) { self.slot(row, column) } else { fill })
    }
}
