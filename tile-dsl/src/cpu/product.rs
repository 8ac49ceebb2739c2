//! Products, over the live part of their operands only.

use super::simd::{self, Matrix};
use crate::lowering::Parameter;
use crate::{Axis, Float, One, Tile, View};

#[inline(always)]
pub(crate) fn multiply_views<A: Parameter<Element: Float>, B: Parameter<Element: Float>, M: Axis, K: Axis, N: Axis>(
    a: &View<'_, A, M, K>,
    b: &View<'_, B, K, N>,
    _tiles: u32,
    sum: Option<Tile<M, N>>,
) -> Tile<M, N> {
    multiply(matrix(a), matrix(b), sum)
}

#[inline(always)]
pub(crate) fn multiply_tile<B: Parameter<Element: Float>, M: Axis, K: Axis, N: Axis>(
    a: Tile<M, K>,
    b: &View<'_, B, K, N>,
    sum: Option<Tile<M, N>>,
) -> Tile<M, N> {
    let address = a.slots().as_ptr();
    multiply(
        Matrix { address, rows: M::SLOTS, columns: K::SLOTS, row_stride: K::SLOTS, column_stride: 1 },
        matrix(b),
        sum,
    )
}

#[inline(always)]
pub(crate) fn dot<P: Parameter<Element: Float>, R: Axis, C: Axis>(
    view: &View<'_, P, R, C>,
    vector: Tile<One, C>,
) -> Tile<R, One> {
    let (matrix, mut product) = (matrix(view), Tile::zero());
    // SAFETY: the matrix is the view's live part.
    unsafe { simd::dot(matrix, &vector.slots()[..matrix.columns], &mut product.slots_mut()[..matrix.rows]) };
    product
}

#[inline(always)]
fn multiply<A: Float, B: Float, M: Axis, N: Axis>(a: Matrix<A>, b: Matrix<B>, sum: Option<Tile<M, N>>) -> Tile<M, N> {
    let (depth, mut sum) = (a.columns.min(b.rows), sum.unwrap_or_else(Tile::zero));
    let (a, b) = (Matrix { columns: depth, ..a }, Matrix { rows: depth, ..b });
    // SAFETY: both matrices are live parts of tiles along `M` and `N`, so their product fits `sum`.
    unsafe { simd::multiply_add(a, b, sum.slots_mut().as_mut_ptr(), N::SLOTS) };
    sum
}

#[inline(always)]
fn matrix<P: Parameter<Element: Float>, R, C>(view: &View<'_, P, R, C>) -> Matrix<P::Element> {
    Matrix {
        address: view.element(0, 0),
        rows: view.rows.live as usize,
        columns: view.columns.live as usize,
        row_stride: view.rows.stride,
        column_stride: view.columns.stride,
    }
}
