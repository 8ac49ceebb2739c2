//! Sends each product to the lowering that its variant was planned for.

use super::{ampere, fragments, hopper, packed, sliced};
use crate::lowering::{AlongColumns, AlongRows, Lowering, Path, Side};
use crate::refusal::require;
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
    N::Orientation::multiply(a, b, tiles, sum)
}

/// Multiplies `a` by both `b` and `c` in one walk over `tiles` tiles of `K`, if the variant can.
#[inline(always)]
pub(crate) fn multiply_dual<A, B, C, M: Axis, K: Axis, N: Axis, Sum: Value + Default>(
    a: &View<'_, A, M, K>,
    b: &View<'_, B, K, N>,
    c: &View<'_, C, K, N>,
    tiles: u32,
) -> Option<[Tile<M, N, Sum>; 2]>
where
    A: Parameter<Element: Float>,
    B: Parameter<Element: Float>,
    C: Parameter,
{
    N::Orientation::multiply_dual(a, b, c, tiles)
}

/// How a product's columns lie among the threads. It is a type, so that only the order in use is checked and compiled.
///
/// The tensor cores take only their left side sparse, or from registers, where 8 bits or codes can be widened. If that
/// is wanted of `b`, the plan lays `N` down the rows, and the product is the transpose of `bᵀ aᵀ`.
pub trait Orientation {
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

    #[inline(always)]
    fn multiply_dual<A, B, C, M: Axis, K: Axis, N: Axis, Sum: Value + Default>(
        _: &View<'_, A, M, K>,
        _: &View<'_, B, K, N>,
        _: &View<'_, C, K, N>,
        _: u32,
    ) -> Option<[Tile<M, N, Sum>; 2]>
    where
        A: Parameter<Element: Float>,
        B: Parameter<Element: Float>,
        C: Parameter,
    {
        None
    }
}

impl Orientation for AlongRows {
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
        AlongColumns::multiply(&b.with(b.columns, b.rows), &a.with::<K, M>(a.columns, a.rows), tiles, sum.map(Tile::t))
            .t()
    }
}

impl Orientation for AlongColumns {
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
            assert_planned::<A, M, K, N>();
            assert_planned::<B, M, K, N>();
            packed::assert_whole_blocks::<A, K>();
            let suited = !B::SPARSE && B::PACKED.is_none() && size_of::<A::Element>() <= size_of::<B::Element>();
            let remedy = "` is narrow, sparse or packed, so its axis must take the tensor cores' rows: give the schedule `rows = ";
            require(suited, &["`", B::NAME, remedy, N::NAME, "`"]);
        }
        if const { matches!(B::PLAN.lowering, Lowering::Sliced) } {
            sliced::multiply_views(a, b, tiles, sum)
        } else if const { A::PACKED.is_some() } {
            packed::multiply_views(a, b, tiles, sum)
        } else if const { matches!(B::PLAN.lowering, Lowering::MmaSync) } {
            ampere::multiply_views(a, b, tiles, sum.unwrap_or(Tile::full(Sum::default())))
        } else {
            hopper::multiply_views(a, b, tiles, sum)
        }
    }

    #[inline(always)]
    fn multiply_dual<A, B, C, M: Axis, K: Axis, N: Axis, Sum: Value + Default>(
        a: &View<'_, A, M, K>,
        b: &View<'_, B, K, N>,
        c: &View<'_, C, K, N>,
        tiles: u32,
    ) -> Option<[Tile<M, N, Sum>; 2]>
    where
        A: Parameter<Element: Float>,
        B: Parameter<Element: Float>,
        C: Parameter,
    {
        if const { hopper::Dual::<A, B, C, M, K, N>::IS_PLANNED } {
            Some(hopper::multiply_dual(a, b, c, tiles))
        } else {
            None
        }
    }
}

#[inline(always)]
pub(crate) fn multiply_tile<B: Parameter<Element: Float>, M: Axis, K: Axis, N: Axis, Sum: Value + Default>(
    a: Tile<M, K>,
    b: &View<'_, B, K, N>,
    sum: Option<Tile<M, N, Sum>>,
) -> Tile<M, N, Sum> {
    const {
        assert_planned::<B, M, K, N>();
        assert!(
            B::PLAN.layout.column_warps == 1,
            "a product of a tile needs each row in one warp: `warps = (rows, 1)`"
        );
        assert!(!matches!(B::PLAN.lowering, Lowering::Sliced), "with `slices`, every product is of two views");
    }
    let words = fragments::rounded::<B::Element, M, K>(a, b.rows.live);
    if const { matches!(B::PLAN.lowering, Lowering::MmaSync) } {
        ampere::multiply_words(words, b, false, sum.unwrap_or(Tile::full(Sum::default())))
    } else {
        hopper::multiply_words(words, b, sum)
    }
}

/// What every product relies on, for an operand `P` of one with these rows, summed axis and columns.
pub(super) const fn assert_planned<P: Parameter, M: Axis, K: Axis, N: Axis>() {
    assert_operand::<P>();
    let remedy = ", and only `add_product` can do that: add it to an `Atomic`";
    require(
        matches!(K::SIDE, Side::Columns),
        &["this product of `", P::NAME, "` sums along the rows, `", K::NAME, "`", remedy],
    );
    require(
        matches!((M::SIDE, N::SIDE), (Side::Rows, Side::Columns)),
        &[
            "this product of `",
            P::NAME,
            "` has a tile on its left whose `",
            M::NAME,
            "` is not the kernel's rows",
            remedy,
        ],
    );
    assert_whole_steps::<P, K>();
}

pub(crate) const fn assert_operand<P: Parameter>() {
    require(
        matches!(
            P::PATH,
            Path::Streamed { .. } | Path::Resident { .. } | Path::Multistage(_) | Path::Buffered | Path::Fetched
        ),
        &["`#[kernel]` did not see this product: list its views in the attribute, as in `operands(", P::NAME, ", ..)`"],
    );
}

/// An instruction sums along 32 bytes.
pub(super) const fn assert_whole_steps<P: Parameter, K: Axis>() {
    require(
        (K::TILE * index_bytes::<P>()).is_multiple_of(32),
        &["a product sums `", P::NAME, "` along `", K::NAME, "`, whose tile must then be a multiple of 32 bytes"],
    );
}

/// The bytes that an operand takes for each index along its rows. A sparse one holds 16 bits for every two.
pub(super) const fn index_bytes<P: Parameter>() -> u32 {
    if P::SPARSE { 1 } else { size_of::<P::Element>() as u32 }
}

/// Whether an operand's rows lie along the summed axis `K`.
pub(super) const fn is_transposed<P: Parameter, K: Axis>() -> bool {
    let transposed = matches!(P::VECTOR, Some(axis) if axis != K::ID);
    let remedy = "`, which must then be its last axis unless it holds 16 bits";
    require(!transposed || index_bytes::<P>() == 2, &["a product sums `", P::NAME, "` along `", K::NAME, remedy]);
    transposed
}
