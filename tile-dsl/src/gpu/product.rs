//! Sends each product to the lowering that its variant was planned for.

use super::{ampere, hopper};
use crate::lowering::{Across, Down, Path, Side};
use crate::{Axis, Float, Parameter, Tile, Value, View};

/// Multiplies views that reach over `tiles` tiles of `K`, at least one.
#[inline(always)]
pub(crate) fn multiply_views<A, B, M: Axis, K: Axis, N: Axis, Sum: Value + Default>(
    a: &View<'_, A, M, K>,
    b: &View<'_, B, K, N>,
    tiles: u32,
    sum: Option<Tile<M, N, Sum>>,
) -> Tile<M, N, Sum>
where
    A: Parameter<Element: Float>,
    B: Parameter<Element: Float>,
{
    N::Lie::multiply(a, b, tiles, sum)
}

/// How a product's columns lie among the threads. It is a type, so that only the order in use is checked and compiled.
///
/// The tensor cores take only their left side sparse, or from registers, where it can be widened. If that is wanted of
/// `b`, the plan lays `N` down the rows, and the product is the transpose of `bᵀ aᵀ`.
pub trait Lie {
    fn multiply<
        A: Parameter<Element: Float>,
        B: Parameter<Element: Float>,
        M: Axis,
        K: Axis,
        N: Axis,
        Sum: Value + Default,
    >(
        a: &View<'_, A, M, K>,
        b: &View<'_, B, K, N>,
        tiles: u32,
        sum: Option<Tile<M, N, Sum>>,
    ) -> Tile<M, N, Sum>;
}

impl Lie for Down {
    #[inline(always)]
    fn multiply<
        A: Parameter<Element: Float>,
        B: Parameter<Element: Float>,
        M: Axis,
        K: Axis,
        N: Axis,
        Sum: Value + Default,
    >(
        a: &View<'_, A, M, K>,
        b: &View<'_, B, K, N>,
        tiles: u32,
        sum: Option<Tile<M, N, Sum>>,
    ) -> Tile<M, N, Sum> {
        Across::multiply(&b.with(b.columns, b.rows), &a.with::<K, M>(a.columns, a.rows), tiles, sum.map(Tile::t)).t()
    }
}

impl Lie for Across {
    #[inline(always)]
    fn multiply<
        A: Parameter<Element: Float>,
        B: Parameter<Element: Float>,
        M: Axis,
        K: Axis,
        N: Axis,
        Sum: Value + Default,
    >(
        a: &View<'_, A, M, K>,
        b: &View<'_, B, K, N>,
        tiles: u32,
        sum: Option<Tile<M, N, Sum>>,
    ) -> Tile<M, N, Sum> {
        const {
            assert!(matches!(M::SIDE, Side::Rows), "a product's rows must be the first output's rows");
            let suited = !B::SPARSE && size_of::<A::Element>() <= size_of::<B::Element>();
            assert!(suited, "a kernel's narrow or sparse sides must all have the same axis of its first output");
        }
        if const { matches!(B::PATH, Path::Buffered(_)) } {
            ampere::multiply_views(a, b, tiles, sum.unwrap_or(Tile::full(Sum::default())))
        } else {
            hopper::multiply_views(a, b, tiles, sum)
        }
    }
}

#[inline(always)]
pub(crate) fn multiply_tile<B: Parameter<Element: Float>, M: Axis, K: Axis, N: Axis, Sum: Value + Default>(
    a: Tile<M, K>,
    b: &View<'_, B, K, N>,
    sum: Option<Tile<M, N, Sum>>,
) -> Tile<M, N, Sum> {
    if const { matches!(B::PATH, Path::Buffered(_)) } {
        ampere::multiply_tile(a, b, sum.unwrap_or(Tile::full(Sum::default())))
    } else {
        hopper::multiply_tile(a, b, sum)
    }
}

/// The bytes that an operand takes for each index along its rows. A sparse one holds 16 bits for every two.
pub(super) const fn index_bytes<P: Parameter>() -> u32 {
    if P::SPARSE { 1 } else { size_of::<P::Element>() as u32 }
}

/// Whether an operand's rows lie along the summed axis `K`.
pub(super) const fn is_transposed<P: Parameter, K: Axis>() -> bool {
    let transposed = !matches!(P::VECTOR, Some(axis) if axis == K::ID);
    assert!(!transposed || index_bytes::<P>() == 2, "an 8-bit view must be contiguous along the summed axis");
    transposed
}
