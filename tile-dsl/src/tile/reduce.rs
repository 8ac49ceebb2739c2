//! Reductions and scans along either axis.

use super::{Number, check_inert};
use crate::view::{First, Second};
use crate::{Axis, Dim, Group, One, Reducible, Span, Tile, math, target};

/// What a reduction can carry between threads: `f32`, `i32`, or a tuple of two or three of them.
pub trait Value: Copy + sealed::Words {}

mod sealed {
    /// Made of 32-bit words, with no padding.
    pub trait Words {}
    pub trait Word: Copy {}

    impl Word for f32 {}
    impl Word for i32 {}
    impl Words for f32 {}
    impl Words for i32 {}
    impl<A: Word, B: Word> Words for (A, B) {}
    impl<A: Word, B: Word, C: Word> Words for (A, B, C) {}
}

impl<E: Copy + sealed::Words> Value for E {}

/// A tile that has axis `A`. `Place` says where, and is inferred.
#[diagnostic::on_unimplemented(message = "this tile has no axis `{A}`")]
pub trait Along<A, Place, E: Value>: Sized {
    type Rows: Dim;
    type Columns: Dim;

    fn fold(self, live: u32, identity: E, f: impl Fn(E, E) -> E) -> Tile<Self::Rows, Self::Columns, E>;
    /// `f` takes its arguments in the order of the scan.
    fn prefixes(
        self,
        live: u32,
        backwards: bool,
        identity: E,
        f: impl Fn(E, E) -> E,
    ) -> (Self, Tile<Self::Rows, Self::Columns, E>);
    fn fold_groups(self, members: u32, f: impl Fn(E, E) -> E) -> Self;
    /// Whichever of the two slots lies along `A`.
    fn slot_along(row: usize, column: usize) -> usize;
}

impl<A: Axis, C: Dim, E: Value> Along<A, First, E> for Tile<A, C, E> {
    type Rows = One;
    type Columns = C;

    #[inline(always)]
    fn fold(self, live: u32, identity: E, f: impl Fn(E, E) -> E) -> Tile<One, C, E> {
        target::reduce_rows(self, live, identity, f)
    }

    #[inline(always)]
    fn prefixes(self, live: u32, backwards: bool, identity: E, f: impl Fn(E, E) -> E) -> (Self, Tile<One, C, E>) {
        let (prefixes, totals) = target::scan(self.t(), live, backwards, identity, f);
        (prefixes.t(), totals.t())
    }

    #[inline(always)]
    fn fold_groups(self, members: u32, f: impl Fn(E, E) -> E) -> Self {
        target::reduce_groups(self.t(), members, f).t()
    }

    #[inline(always)]
    fn slot_along(row: usize, _: usize) -> usize {
        row
    }
}

impl<R: Dim, A: Axis, E: Value> Along<A, Second, E> for Tile<R, A, E> {
    type Rows = R;
    type Columns = One;

    #[inline(always)]
    fn fold(self, live: u32, identity: E, f: impl Fn(E, E) -> E) -> Tile<R, One, E> {
        target::reduce_columns(self, live, identity, f)
    }

    #[inline(always)]
    fn prefixes(self, live: u32, backwards: bool, identity: E, f: impl Fn(E, E) -> E) -> (Self, Tile<R, One, E>) {
        target::scan(self, live, backwards, identity, f)
    }

    #[inline(always)]
    fn fold_groups(self, members: u32, f: impl Fn(E, E) -> E) -> Self {
        target::reduce_groups(self, members, f)
    }

    #[inline(always)]
    fn slot_along(_: usize, column: usize) -> usize {
        column
    }
}

/// Tile `T` with [`One`] in place of axis `A`.
type Reduced<T, A, Place, E = f32> = Tile<<T as Along<A, Place, E>>::Rows, <T as Along<A, Place, E>>::Columns, E>;

impl<R: Dim, C: Dim, E: Value> Tile<R, C, E> {
    /// Combines the live elements along `axis` with `f`, which must be associative and commutative, and leave a value
    /// unchanged by `identity`. The order is fixed for a variant, so results repeat bit for bit.
    #[inline(always)]
    pub fn reduce<A: Reducible, Place>(
        self,
        axis: Span<A>,
        identity: E,
        f: impl Fn(E, E) -> E + Sync,
    ) -> Reduced<Self, A, Place, E>
    where
        Self: Along<A, Place, E>,
    {
        check_inert(&f);
        self.fold(axis.live, identity, f)
    }

    /// Combines each element with those before it along `axis`. `f(earlier, later)` must be associative, and leave a
    /// value unchanged by `identity`. Also returns the total of the live elements, to carry to the next tile.
    #[inline(always)]
    pub fn scan<A: Reducible, Place>(
        self,
        axis: Span<A>,
        identity: E,
        f: impl Fn(E, E) -> E + Sync,
    ) -> (Self, Reduced<Self, A, Place, E>)
    where
        Self: Along<A, Place, E>,
    {
        check_inert(&f);
        const { target::assert_scans::<A>() };
        self.prefixes(axis.live, false, identity, f)
    }

    /// [`scan`](Self::scan) from the other end: combines each element with the live ones after it. `f` still takes
    /// `(earlier, later)`.
    #[inline(always)]
    pub fn scan_back<A: Reducible, Place>(
        self,
        axis: Span<A>,
        identity: E,
        f: impl Fn(E, E) -> E + Sync,
    ) -> (Self, Reduced<Self, A, Place, E>)
    where
        Self: Along<A, Place, E>,
    {
        check_inert(&f);
        const { target::assert_scans::<A>() };
        self.prefixes(
            axis.live,
            true,
            identity,
            #[inline(always)]
            |later, earlier| f(earlier, later),
        )
    }

    /// Combines the members of each group, in their order, and gives every member its group's result.
    #[inline(always)]
    pub fn reduce_within<A: Axis, Place>(self, group: Group<A>, f: impl Fn(E, E) -> E + Sync) -> Self
    where
        Self: Along<A, Place, E>,
    {
        check_inert(&f);
        self.fold_groups(group.members, f)
    }
}

impl<R: Dim, C: Dim, E: Number> Tile<R, C, E> {
    /// The sum along `axis`.
    #[inline(always)]
    pub fn sum<A: Reducible, Place>(self, axis: Span<A>) -> Reduced<Self, A, Place, E>
    where
        Self: Along<A, Place, E>,
    {
        self.reduce(axis, E::ZERO, E::plus)
    }

    /// The maximum along `axis`, ignoring NaN.
    #[inline(always)]
    pub fn max<A: Reducible, Place>(self, axis: Span<A>) -> Reduced<Self, A, Place, E>
    where
        Self: Along<A, Place, E>,
    {
        self.reduce(axis, E::LOWEST, E::higher)
    }

    /// The minimum along `axis`, ignoring NaN.
    #[inline(always)]
    pub fn min<A: Reducible, Place>(self, axis: Span<A>) -> Reduced<Self, A, Place, E>
    where
        Self: Along<A, Place, E>,
    {
        self.reduce(axis, E::HIGHEST, E::lower)
    }

    /// The maximum along `axis`, and the first [`Span::index`] that holds it: -1 if every element is NaN.
    #[inline(always)]
    #[allow(clippy::type_complexity, reason = "it is a pair of tiles")]
    pub fn argmax<A: Reducible, Place>(
        self,
        axis: Span<A>,
    ) -> (Reduced<Self, A, Place, E>, Reduced<Tile<R, C, i32>, A, Place, i32>)
    where
        Self: Along<A, Place, E>,
        Tile<R, C, i32>: Along<A, Place, i32>,
    {
        let (peak, index) = (self.max(axis), axis.index());
        let hits = Tile::<R, C, i32>::from_slots(|row, column| {
            let slot = <Self as Along<A, Place, E>>::slot_along(row, column);
            if self.slot(row, column) == peak.slot(row, column) { index.slot(slot, slot) } else { i32::MAX }
        });
        (peak, hits.min(axis).map(|first| if first == i32::MAX { -1 } else { first }))
    }
}

impl<R: Dim, C: Dim> Tile<R, C> {
    /// The mean along `axis`.
    #[inline(always)]
    pub fn mean<A: Reducible, Place>(self, axis: Span<A>) -> Reduced<Self, A, Place>
    where
        Self: Along<A, Place, f32>,
    {
        self.sum(axis) * math::recip(axis.live as f32)
    }

    /// Gives every member of a group the group's mean.
    #[inline(always)]
    pub fn mean_within<A: Axis, Place>(self, group: Group<A>) -> Self
    where
        Self: Along<A, Place, f32>,
    {
        self.fold_groups(group.members, f32::plus) * math::recip(group.members as f32)
    }
}
