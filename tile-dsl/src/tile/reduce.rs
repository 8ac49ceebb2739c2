//! Reductions along either axis.

use crate::view::{First, Second};
use crate::{Axis, Dim, One, Reducible, Span, Tile, math, target};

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
pub trait Along<A, Place, E: Value> {
    type Rows: Dim;
    type Columns: Dim;

    fn fold(self, live: u32, identity: E, f: impl Fn(E, E) -> E) -> Tile<Self::Rows, Self::Columns, E>;
}

impl<A: Axis, C: Dim, E: Value> Along<A, First, E> for Tile<A, C, E> {
    type Rows = One;
    type Columns = C;

    #[inline(always)]
    fn fold(self, live: u32, identity: E, f: impl Fn(E, E) -> E) -> Tile<One, C, E> {
        target::reduce_rows(self, live, identity, f)
    }
}

impl<R: Dim, A: Axis, E: Value> Along<A, Second, E> for Tile<R, A, E> {
    type Rows = R;
    type Columns = One;

    #[inline(always)]
    fn fold(self, live: u32, identity: E, f: impl Fn(E, E) -> E) -> Tile<R, One, E> {
        target::reduce_columns(self, live, identity, f)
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
        self.fold(axis.live, identity, f)
    }
}

impl<R: Dim, C: Dim> Tile<R, C> {
    /// The sum along `axis`.
    #[inline(always)]
    pub fn sum<A: Reducible, Place>(self, axis: Span<A>) -> Reduced<Self, A, Place>
    where
        Self: Along<A, Place, f32>,
    {
        self.reduce(axis, 0.0, |a, b| a + b)
    }

    /// The mean along `axis`.
    #[inline(always)]
    pub fn mean<A: Reducible, Place>(self, axis: Span<A>) -> Reduced<Self, A, Place>
    where
        Self: Along<A, Place, f32>,
    {
        self.sum(axis) * math::recip(axis.live as f32)
    }

    /// The maximum along `axis`, ignoring NaN.
    #[inline(always)]
    pub fn max<A: Reducible, Place>(self, axis: Span<A>) -> Reduced<Self, A, Place>
    where
        Self: Along<A, Place, f32>,
    {
        self.reduce(axis, f32::NEG_INFINITY, f32::max)
    }
}
