//! Narrowing a view along a looped axis.

use crate::lowering::{Parameter, Reach};
use crate::{All, Axis, Dim, One, Position, Span, View};

/// The axis in question is the first of two.
pub enum First {}
/// The axis in question is the second of two.
pub enum Second {}

/// A part of looped axis `A`.
pub trait Part<A> {
    type Dim: Dim;

    /// The part's first index and its length.
    fn bounds(self) -> (u32, u32);
}

impl<A: Axis> Part<A> for Span<A> {
    type Dim = A;

    #[inline(always)]
    fn bounds(self) -> (u32, u32) {
        (self.start, self.live)
    }
}

impl<A: Axis> Part<A> for Position<A> {
    type Dim = One;

    #[inline(always)]
    fn bounds(self) -> (u32, u32) {
        (self.index.cast_unsigned(), 1)
    }
}

/// A view that has all of looped axis `A`. `Place` says where, and is inferred.
#[diagnostic::on_unimplemented(message = "this view has no looped axis `{A}`")]
pub trait Locate<A, Place> {
    type Narrowed<D>;

    fn narrow<D>(&self, start: u32, count: u32) -> Self::Narrowed<D>;
}

impl<'block, P: Parameter, A, C> Locate<A, First> for View<'block, P, All<A>, C> {
    type Narrowed<D> = View<'block, P, D, C>;

    #[inline(always)]
    fn narrow<D>(&self, start: u32, count: u32) -> Self::Narrowed<D> {
        self.with(part(self.rows, start, count), self.columns)
    }
}

impl<'block, P: Parameter, R, A> Locate<A, Second> for View<'block, P, R, All<A>> {
    type Narrowed<D> = View<'block, P, R, D>;

    #[inline(always)]
    fn narrow<D>(&self, start: u32, count: u32) -> Self::Narrowed<D> {
        self.with(self.rows, part(self.columns, start, count))
    }
}

#[inline(always)]
fn part(all: Reach, start: u32, count: u32) -> Reach {
    Reach { start, live: count.min(all.length.saturating_sub(start)), ..all }
}

impl<P: Parameter, R, C> View<'_, P, R, C> {
    /// Narrows a looped axis to one tile (a [`Span`]) or one index (a [`Position`]). Past the tensor's end, loads give
    /// zeros and stores are dropped.
    #[inline(always)]
    pub fn at<A, I: Part<A>, Place>(&self, part: I) -> <Self as Locate<A, Place>>::Narrowed<I::Dim>
    where
        Self: Locate<A, Place>,
    {
        let (start, count) = part.bounds();
        self.narrow(start, count)
    }
}
