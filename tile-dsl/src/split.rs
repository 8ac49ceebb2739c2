//! A loop that several blocks may share.

use crate::tile::check_inert;
use crate::view::Extent;
use crate::{Axis, Dim, One, Tile, Tiles, Value};

/// Runs `work` on `tiles`, or in a variant with `split = ..` for their axis, on a share of them in each of several
/// blocks. It then merges the blocks' results with `merge(earlier, later)`, in the order of their shares.
///
/// `work` returns a tile along `axes`, which is a span or a pair of them. It may add a tile with a value for each row,
/// and `merge` then takes pairs of an element and its row's value. How many blocks share a loop depends on the grid and
/// on the loop's length, and `merge` never sees an empty share. Only the first such loop of a body is shared.
#[inline(always)]
pub fn split<A: Axis, X: Extent, T: Partial<X::Rows, X::Columns>>(
    tiles: Tiles<A>,
    axes: X,
    merge: impl Fn(T::Element, T::Element) -> T::Element + Sync,
    work: impl Fn(Tiles<A>) -> T,
) -> T {
    check_inert(&merge);
    #[cfg(target_arch = "nvptx64")]
    if const { A::PLAN.splits(A::ID) } {
        return crate::target::split(tiles, axes.live(), merge, work);
    }
    let _ = axes;
    work(tiles)
}

/// One block's result of a [`split`] loop.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a tile along `({R}, {C})`, alone or beside one along `{R}`")]
pub trait Partial<R: Dim, C: Dim>: Copy {
    /// What the merge sees at one index.
    type Element;
    type Own: Value;
    /// What a row's elements share. It is made of words.
    type Shared: Copy;

    #[allow(clippy::type_complexity, reason = "it is a pair of tiles")]
    fn into_tiles(self) -> (Tile<R, C, Self::Own>, Tile<R, One, Self::Shared>);
    fn from_tiles(own: Tile<R, C, Self::Own>, shared: Tile<R, One, Self::Shared>) -> Self;
    fn element(own: Self::Own, shared: Self::Shared) -> Self::Element;
    fn parts(element: Self::Element) -> (Self::Own, Self::Shared);
}

impl<R: Dim, C: Dim, E: Value> Partial<R, C> for Tile<R, C, E> {
    type Element = E;
    type Own = E;
    type Shared = ();

    #[inline(always)]
    fn into_tiles(self) -> (Self, Tile<R, One, ()>) {
        (self, Tile::full(()))
    }

    #[inline(always)]
    fn from_tiles(own: Self, _: Tile<R, One, ()>) -> Self {
        own
    }

    #[inline(always)]
    fn element(own: E, (): ()) -> E {
        own
    }

    #[inline(always)]
    fn parts(element: E) -> (E, ()) {
        (element, ())
    }
}

impl<R: Dim, C: Dim, E: Value, W: Value> Partial<R, C> for (Tile<R, C, E>, Tile<R, One, W>) {
    type Element = (E, W);
    type Own = E;
    type Shared = W;

    #[inline(always)]
    fn into_tiles(self) -> Self {
        self
    }

    #[inline(always)]
    fn from_tiles(own: Tile<R, C, E>, shared: Tile<R, One, W>) -> Self {
        (own, shared)
    }

    #[inline(always)]
    fn element(own: E, shared: W) -> (E, W) {
        (own, shared)
    }

    #[inline(always)]
    fn parts(element: (E, W)) -> (E, W) {
        element
    }
}
