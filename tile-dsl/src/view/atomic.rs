//! Adding to a tensor that all blocks share.

use super::extent::{Extent, Over};
use crate::tile::Number;
use crate::{All, Atomic, Axis, Dim, Join, Parameter, Tile, View, target};

impl<P: Parameter<Access = Atomic, Element: Number>, R: Dim, C: Dim> View<'_, P, R, C> {
    /// Adds `values` at each live index of `axes`, which is a span or a pair of them. Along an axis that the view
    /// lacks they all go to one element, so `totals.add(x, (Row, C))` adds up columns if `totals` has only `C`.
    #[inline(always)]
    pub fn add<X: Extent>(&self, values: impl Over<X, P::Element>, axes: X)
    where
        X::Rows: Join<R, Joined = X::Rows>,
        X::Columns: Join<C, Joined = X::Columns>,
    {
        if const { P::PLAN.is_producer() } {
            return;
        }
        let mut sums = Tile::<R, C, P::Element>::full(Number::ZERO);
        for row in 0..X::Rows::SLOTS {
            for column in 0..X::Columns::SLOTS {
                let sum = &mut sums.slots_mut()[row % R::SLOTS * C::SLOTS + column % C::SLOTS];
                *sum = sum.plus(if axes.covers(row, column) { values.element(row, column) } else { Number::ZERO });
            }
        }
        let elected = target::is_first_replica::<X::Rows, X::Columns>(P::PLAN);
        for row in 0..R::SLOTS {
            for column in 0..C::SLOTS {
                let (sum, first_row) = target::pool::<X::Rows, R, _>(sums.slot(row, column));
                let (sum, first_column) = target::pool::<X::Columns, C, _>(sum);
                let (row, column) = (target::offset::<R>(row), target::offset::<C>(column));
                let live = (row < self.rows.live) & (column < self.columns.live);
                // SAFETY: a live element is inside the tensor, to which blocks only add.
                unsafe {
                    target::add_element(self.element(row, column), sum, live & elected & first_row & first_column)
                };
            }
        }
    }
}

impl<P: Parameter<Access = Atomic, Element: Number>, A: Axis, C: Dim> View<'_, P, All<A>, C> {
    /// `self[indices[r, c], c] += values[r, c]` at each live index of `axes`, which is a span or a pair of them.
    /// Indices may repeat, and one out of range adds nothing.
    #[inline(always)]
    pub fn add_at<X: Extent>(&self, indices: impl Over<X, i32>, values: impl Over<X, P::Element>, axes: X)
    where
        X::Columns: Join<C, Joined = X::Columns>,
    {
        if const { P::PLAN.is_producer() } {
            return;
        }
        let elected = target::is_first_replica::<X::Rows, X::Columns>(P::PLAN);
        let additions = Tile::<X::Rows, X::Columns, _>::from_slots(
            #[inline(always)]
            |row, column| {
                let (address, live) = self.look_up(indices.element(row, column), column);
                (address, values.element(row, column), live & elected & axes.covers(row, column))
            },
        );
        for &(address, value, wanted) in additions.slots() {
            // SAFETY: a live element is inside the tensor, to which blocks only add.
            unsafe { target::add_element(address, value, wanted) };
        }
    }
}
