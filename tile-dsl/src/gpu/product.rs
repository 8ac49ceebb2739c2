//! Sends each product to the lowering that its variant was planned for, and holds what the two share.

use super::layout::{capacity, is_live};
use super::ptx::convert::pack;
use super::{ampere, hopper};
use crate::lowering::Path;
use crate::view::Input;
use crate::{All, Axis, Float, One, Parameter, Span, Tile, View};

/// Multiplies views that reach over `tiles` tiles of `K`, at least one.
#[inline(always)]
pub(crate) fn multiply_views<A: Parameter<Element: Float>, B: Parameter<Element: Float>, M: Axis, K: Axis, N: Axis>(
    a: &View<'_, A, M, K>,
    b: &View<'_, B, K, N>,
    tiles: u32,
    sum: Option<Tile<M, N>>,
) -> Tile<M, N> {
    if const { matches!(B::PATH, Path::Buffered(_)) } {
        ampere::multiply_views(a, b, tiles, sum.unwrap_or(Tile::zero()))
    } else {
        hopper::multiply_views(a, b, tiles, sum)
    }
}

#[inline(always)]
pub(crate) fn multiply_tile<B: Parameter<Element: Float>, M: Axis, K: Axis, N: Axis>(
    a: Tile<M, K>,
    b: &View<'_, B, K, N>,
    sum: Option<Tile<M, N>>,
) -> Tile<M, N> {
    if const { matches!(B::PATH, Path::Buffered(_)) } {
        ampere::multiply_tile(a, b, sum.unwrap_or(Tile::zero()))
    } else {
        hopper::multiply_tile(a, b, sum)
    }
}

/// `first` alone may be ragged, so the loop over the `rest` has no checks for dead elements.
#[inline(always)]
pub(crate) fn multiply_chain<A, B, C, M: Axis, K: Axis, S: Axis, N: Axis>(
    first: Span<S>,
    rest: impl Iterator<Item = Span<S>>,
    a: View<'_, A, M, K>,
    b: View<'_, B, K, All<S>>,
    c: View<'_, C, All<S>, N>,
    mut between: impl FnMut(Tile<M, S>, Span<S>) -> (Tile<M, S>, Tile<M, One>),
) -> Tile<M, N>
where
    A: Parameter<Element: Float, Access: Input>,
    B: Parameter<Element: Float, Access: Input>,
    C: Parameter<Element: Float, Access: Input>,
{
    if const { !matches!(B::PATH, Path::Buffered(_)) } {
        return hopper::multiply_chain(first, rest, a, b, c, between);
    }
    let (weights, _) = between(ampere::multiply_views(&a, &b.at(first), 1, Tile::zero()), first);
    let mut sum = ampere::multiply_tile(weights, &c.at(first), Tile::zero());
    for s in rest {
        let (weights, decay) = between(ampere::multiply_views(&a, &b.at(s), 1, Tile::zero()), s);
        sum = ampere::multiply_tile(weights, &c.at(s), sum * decay);
    }
    sum
}

/// Rounds a tile to `T`, with zeros in its dead columns. Each even slot gets its own element and the next.
#[inline(always)]
pub(super) fn pairs<T: Float, M: Axis, K: Axis>(tile: Tile<M, K>, live: u32) -> Tile<M, K, u32> {
    let pairs = Tile::from_slots(|row, column| pack::<T>(tile.slot(row, column), tile.slot(row, column | 1)));
    if live == capacity::<K>() {
        return pairs;
    }
    let half = |column, bits| if is_live::<K>(column, live) { bits } else { 0 };
    Tile::from_slots(|row, column| pairs.slot(row, column) & (half(column, 0xffff) | half(column | 1, 0xffff_0000)))
}
