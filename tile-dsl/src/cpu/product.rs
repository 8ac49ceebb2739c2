//! Products, over the live part of their operands only.

use super::simd::{self, Matrix};
use crate::element::sparse::{self, GROUP};
use crate::{Axis, Element, ElementType, Float, One, Parameter, Tile, Value, View};
use core::mem::MaybeUninit;

/// An `f32` holds any sum of this many products of `i8` exactly.
const EXACT_DEPTH: usize = 1024;

/// Multiplies views that reach over `tiles` tiles of `K`.
///
/// `#[kernel]` knows a sparse view only by its parameter's name, so under another its rules are checked here:
///
/// ```compile_fail,E0080
/// # use tile_dsl::{In, Out, kernel, matmul};
/// #[kernel(cpu(M = 8, N <= 8, K = 128))]
/// pub fn across_rows(y: Out<f32, (M, N)>, x: In<f16, (M, K)>, w: In<Sparse<f16>, (N, K)>, z: In<f16, (M, N)>) {
///     for renamed in K.tiles().map(|k| w.at(k)) {
///         let _ = matmul(z, renamed);
///     }
///     y.store(matmul(x, w.t()));
/// }
/// ```
///
/// ```compile_fail,E0080
/// # use tile_dsl::{In, Out, kernel, matmul};
/// #[kernel(types(Sparse<f16>), cpu(M = 8, N = 8, K = 128))]
/// pub fn both_sides<S: tile_dsl::Storage>(
///     y: Out<f32, (M, N)>, x: In<f16, (M, K)>, w: In<S, (N, K)>, u: In<S, (M, K)>, v: In<f16, (N, K)>,
/// ) {
///     let (left, right) = (u, w);
///     y.store(matmul(x, w.t()) + matmul(u, v.t()) + matmul(left, right.t()));
/// }
/// ```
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
    const {
        assert!(!(A::SPARSE && B::SPARSE), "only one side of a product can be sparse");
        assert!(can_sum_along::<A, K>() && can_sum_along::<B, K>(), "a sparse view is summed along its last axis");
    }
    let mut sum = sum.unwrap_or_else(|| Tile::full(Sum::default()));
    if const { !A::SPARSE && !B::SPARSE } {
        add(matrix(a), matrix(b), &mut sum);
        return sum;
    }
    for tile in 0..tiles {
        let a = a.with::<M, K>(a.rows, a.columns.tile::<K>(tile));
        let b = b.with::<N, K>(b.columns, b.rows.tile::<K>(tile));
        if const { A::SPARSE } {
            add(held(expand(&a).slots().as_flattened(), GROUP), matrix(&b).transposed(), &mut sum);
        } else {
            add(matrix(&a), held(expand(&b).slots().as_flattened(), GROUP).transposed(), &mut sum);
        }
    }
    sum
}

#[inline(always)]
pub(crate) fn multiply_tile<B: Parameter<Element: Float>, M: Axis, K: Axis, N: Axis, Sum: Value + Default>(
    a: Tile<M, K>,
    b: &View<'_, B, K, N>,
    sum: Option<Tile<M, N, Sum>>,
) -> Tile<M, N, Sum> {
    let mut sum = sum.unwrap_or_else(|| Tile::full(Sum::default()));
    if const { size_of::<B::Element>() == 1 } {
        add(held(a.map(B::Element::narrow).slots(), K::SLOTS), matrix(b), &mut sum);
    } else {
        add(held(a.slots(), K::SLOTS), matrix(b), &mut sum);
    }
    sum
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
pub(crate) fn dot_narrow<T: Float, P: Parameter<Element: Float>, R: Axis, C: Axis>(
    view: &View<'_, P, R, C>,
    mut vector: Tile<One, C>,
) -> Tile<R, One> {
    let (mut rounded, live) = (MaybeUninit::<Tile<One, C, T>>::uninit(), view.columns.live as usize);
    // SAFETY: a tile has room for its live elements, which are written before they are read.
    unsafe {
        simd::narrow(&vector.slots()[..live], rounded.as_mut_ptr().cast::<T>());
        simd::widen(rounded.as_ptr().cast::<T>(), &mut vector.slots_mut()[..live]);
    }
    dot(view, vector)
}

/// Adds a product to `sum`, which holds `i32` if both sides are `i8`, and otherwise `f32`.
#[inline(always)]
fn add<A: Float, B: Float, M: Axis, N: Axis, Sum: Value>(a: Matrix<A>, b: Matrix<B>, sum: &mut Tile<M, N, Sum>) {
    let (depth, sum) = (a.columns.min(b.rows), sum.slots_mut().as_mut_ptr());
    let (a, b) = (Matrix { columns: depth, ..a }, Matrix { rows: depth, ..b });
    if const { !matches!((A::TYPE, B::TYPE), (ElementType::I8, ElementType::I8)) } {
        // SAFETY: both matrices lie within tiles along `M` and `N`, so their product fits `sum`.
        return unsafe { simd::multiply_add(a, b, sum.cast(), N::SLOTS) };
    }
    for first in (0..depth).step_by(EXACT_DEPTH) {
        let (a, b) = (a.window([0, first], [a.rows, EXACT_DEPTH]), b.window([first, 0], [EXACT_DEPTH, b.columns]));
        let mut part = Tile::<M, N>::zero();
        // SAFETY: as above, and `part` has the shape of `sum`.
        unsafe {
            simd::multiply_add(a, b, part.slots_mut().as_mut_ptr(), N::SLOTS);
            let sums = core::slice::from_raw_parts_mut(sum.cast::<i32>(), part.slots().len());
            sums.iter_mut().zip(part.slots()).for_each(|(sum, &part)| *sum = sum.wrapping_add(part as i32));
        }
    }
}

const fn can_sum_along<P: Parameter, K: Axis>() -> bool {
    !P::SPARSE || matches!(P::VECTOR, Some(axis) if axis == K::ID)
}

/// One tile of a sparse view, which is one group, with its zeros in place.
#[inline(always)]
fn expand<P: Parameter<Element: Float>, R: Axis, K: Axis>(
    view: &View<'_, P, R, K>,
) -> Tile<R, One, [P::Element; GROUP]> {
    let (mut tile, columns) = (Tile::full([P::Element::default(); GROUP]), view.columns);
    for (row, dense) in (0..view.rows.live).zip(tile.slots_mut()) {
        let packed = view.address.wrapping_add((view.rows.start + row) as usize * view.rows.stride);
        let fours = &mut dense.as_chunks_mut().0[..columns.live.div_ceil(4) as usize];
        // SAFETY: the row is live, and so is the first column of each four.
        unsafe { sparse::expand(packed, columns.length as usize, columns.start as usize, fours) };
    }
    tile
}

#[inline(always)]
fn held<T: Float>(elements: &[T], columns: usize) -> Matrix<T> {
    Matrix {
        address: elements.as_ptr(),
        rows: elements.len() / columns,
        columns,
        row_stride: columns,
        column_stride: 1,
    }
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
