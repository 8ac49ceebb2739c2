//! Narrowing a view along a looped axis.

use crate::lowering::Interval;
use crate::{All, Axis, Dim, One, Parameter, Position, Span, View};

/// The axis in question is the first of two.
pub enum First {}
/// The axis in question is the second of two.
pub enum Second {}

/// A part of looped axis `A`.
pub trait Part<A> {
    type Dim: Dim;

    /// This part of the stretch that covers the whole axis.
    fn of(self, all: Interval) -> Interval;
}

impl<A: Axis> Part<A> for Span<A> {
    type Dim = A;

    #[inline(always)]
    fn of(self, all: Interval) -> Interval {
        // Only a span that was kept from another launch can fail this.
        assert!(self.start + self.live <= all.live);
        all.part(self.start, self.live)
    }
}

impl<A: Axis> Part<A> for Position<A> {
    type Dim = One;

    #[inline(always)]
    fn of(self, all: Interval) -> Interval {
        let start = self.index.cast_unsigned();
        all.part(start, (start < all.length).into())
    }
}

/// A view that has all of looped axis `A`. `Place` says where, and is inferred.
#[diagnostic::on_unimplemented(message = "this view has no looped axis `{A}`")]
pub trait Locate<A, Place> {
    type Narrowed<D>;

    fn narrow<I: Part<A>>(&self, part: I) -> Self::Narrowed<I::Dim>;
}

impl<'block, P: Parameter, A, C> Locate<A, First> for View<'block, P, All<A>, C> {
    type Narrowed<D> = View<'block, P, D, C>;

    #[inline(always)]
    fn narrow<I: Part<A>>(&self, part: I) -> Self::Narrowed<I::Dim> {
        self.with(part.of(self.rows), self.columns)
    }
}

impl<'block, P: Parameter, R, A> Locate<A, Second> for View<'block, P, R, All<A>> {
    type Narrowed<D> = View<'block, P, R, D>;

    #[inline(always)]
    fn narrow<I: Part<A>>(&self, part: I) -> Self::Narrowed<I::Dim> {
        self.with(self.rows, part.of(self.columns))
    }
}

impl<P: Parameter, R, C> View<'_, P, R, C> {
    /// Narrows a looped axis to one tile (a [`Span`]) or one index (a [`Position`]). Past the tensor's end, loads give
    /// zeros and stores are dropped.
    #[inline(always)]
    pub fn at<A, I: Part<A>, Place>(&self, part: I) -> <Self as Locate<A, Place>>::Narrowed<I::Dim>
    where
        Self: Locate<A, Place>,
    {
        self.narrow(part)
    }
}
