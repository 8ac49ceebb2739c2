//! Products, over the live part of their operands only.

use super::operand::{expand, held, with_matrix};
use super::packed::PackedMatrix;
use super::simd::{self, Matrix};
use crate::element::sparse::GROUP;
use crate::{Axis, Element, ElementType, Float, One, Parameter, Tile, Value, View};
use core::mem::MaybeUninit;

/// An `f32` holds any sum of this many products of `i8` exactly.
const EXACT_DEPTH: usize = 1024;

/// Multiplies views that reach over `tiles` tiles of `K`.
///
/// `#[kernel]` may not see which views a product takes, so the rules for a sparse one are checked here too:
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
        let is_dense = [!A::SPARSE && A::PACKED.is_none(), !B::SPARSE && B::PACKED.is_none()];
        assert!(is_dense[0] || is_dense[1], "a packed view is multiplied by a dense one");
        assert!(
            can_sum_along::<A, K>() && can_sum_along::<B, K>(),
            "a sparse or packed view is summed along its last axis"
        );
    }
    let mut sum = sum.unwrap_or_else(|| Tile::full(Sum::default()));
    if const { !A::SPARSE && !B::SPARSE && View::<A, M, K>::LINEAR && View::<B, K, N>::LINEAR } {
        multiply_into(a, b, &mut sum);
        return sum;
    }
    for tile in 0..tiles {
        let a = a.with::<M, K>(a.rows, a.columns.tile::<K>(tile));
        let b = b.with::<N, K>(b.columns, b.rows.tile::<K>(tile));
        if const { A::SPARSE } {
            with_matrix(&b, |b| add(held(expand(&a).slots().as_flattened(), GROUP), b.transposed(), &mut sum));
        } else if const { B::SPARSE } {
            with_matrix(&a, |a| add(a, held(expand(&b).slots().as_flattened(), GROUP).transposed(), &mut sum));
        } else {
            multiply_into(&a, &b.t(), &mut sum);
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
        with_matrix(b, |b| add(held(a.map(B::Element::narrow).slots(), K::SLOTS), b, &mut sum));
    } else {
        with_matrix(b, |b| add(held(a.slots(), K::SLOTS), b, &mut sum));
    }
    sum
}

#[inline(always)]
pub(crate) fn add_views<P, A, B, R: Axis, S: Axis, C: Axis>(
    total: &View<'_, P, R, C>,
    a: &View<'_, A, R, S>,
    b: &View<'_, B, S, C>,
) where
    P: Parameter<Element = f32>,
    A: Parameter<Element: Float>,
    B: Parameter<Element: Float>,
{
    with_matrix(a, |a| with_matrix(b, |b| add_atomically(total, a, b)));
}

#[inline(always)]
pub(crate) fn add_tile_by_view<P: Parameter<Element = f32>, B: Parameter<Element: Float>, R: Axis, S: Axis, C: Axis>(
    total: &View<'_, P, R, C>,
    a: Tile<R, S>,
    b: &View<'_, B, S, C>,
) {
    with_matrix(b, |b| add_atomically(total, held(a.slots(), S::SLOTS), b));
}

#[inline(always)]
pub(crate) fn add_view_by_tile<P: Parameter<Element = f32>, A: Parameter<Element: Float>, R: Axis, S: Axis, C: Axis>(
    total: &View<'_, P, R, C>,
    a: &View<'_, A, R, S>,
    b: Tile<S, C>,
) {
    with_matrix(a, |a| add_atomically(total, a, held(b.slots(), C::SLOTS)));
}

fn add_atomically<P: Parameter<Element = f32>, A: Float, B: Float, R: Axis, C: Axis>(
    total: &View<'_, P, R, C>,
    a: Matrix<A>,
    b: Matrix<B>,
) {
    // No tile need be able to have both axes.
    let (mut product, depth) = (MaybeUninit::<R::Array<C::Array<f32>>>::zeroed(), a.columns.min(b.rows));
    let product = product.as_mut_ptr().cast::<f32>();
    // SAFETY: both matrices lie within tiles along `R` and `C`. A live element is in the tensor, to which blocks only add.
    unsafe {
        simd::multiply_add(Matrix { columns: depth, ..a }, Matrix { rows: depth, ..b }, product, C::SLOTS);
        for row in 0..total.rows.live {
            for column in 0..total.columns.live {
                let value = product.add(row as usize * C::SLOTS + column as usize).read();
                super::add_element(total.element(row, column), value, true);
            }
        }
    }
}

#[inline(always)]
pub(crate) fn dot<P: Parameter<Element: Float>, R: Axis, C: Axis>(
    view: &View<'_, P, R, C>,
    vector: Tile<One, C>,
) -> Tile<R, One> {
    let mut product = Tile::zero();
    if const { P::PACKED.is_some() } {
        // SAFETY: the vector covers the view's columns.
        unsafe { PackedMatrix::of(view).dot(vector.slots().as_ptr(), product.slots_mut()) };
        return product;
    }
    // SAFETY: the matrix is the view's live part.
    with_matrix(view, |matrix| unsafe {
        simd::dot(matrix, &vector.slots()[..matrix.columns], &mut product.slots_mut()[..matrix.rows])
    });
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

#[inline(always)]
fn multiply_into<A: Parameter<Element: Float>, B: Parameter<Element: Float>, M: Axis, K: Axis, N: Axis, Sum: Value>(
    a: &View<'_, A, M, K>,
    b: &View<'_, B, K, N>,
    sum: &mut Tile<M, N, Sum>,
) {
    let sums = sum.slots_mut().as_mut_ptr().cast::<f32>();
    // SAFETY, for both: the sides lie within tiles along `M` and `N`, so their product fits `sum`, which holds `f32`.
    if const { A::PACKED.is_some() } {
        with_matrix(b, |b| unsafe { add_packed_by_dense(PackedMatrix::of(a), b, sums, N::SLOTS) });
    } else if const { B::PACKED.is_some() } {
        let b = PackedMatrix::of(&b.with::<N, K>(b.columns, b.rows));
        with_matrix(a, |a| unsafe { add_dense_by_packed(a, b, sums, N::SLOTS) });
    } else {
        with_matrix(a, |a| with_matrix(b, |b| add(a, b, sum)));
    }
}

/// Adds `a b` to the sums, whose rows lie `stride` apart and which must have room for it.
#[inline(never)]
unsafe fn add_packed_by_dense<T: Float>(a: PackedMatrix, b: Matrix<T>, sums: *mut f32, stride: usize) {
    a.for_panels(|panel, row, depth| {
        let b = b.window([depth, 0], [panel.columns, b.columns]);
        // SAFETY: the caller's promise.
        unsafe { simd::multiply_add(Matrix { columns: b.rows, ..panel }, b, sums.add(row * stride), stride) };
    });
}

/// The same for `a bᵀ`. A lone row of `a` takes the codes as they are widened.
#[inline(never)]
unsafe fn add_dense_by_packed<T: Float>(a: Matrix<T>, b: PackedMatrix, sums: *mut f32, stride: usize) {
    // SAFETY, for both: the caller's promise.
    if a.rows == 1 && a.column_stride == 1 && a.columns == b.columns {
        return unsafe { b.dot(a.address, core::slice::from_raw_parts_mut(sums, stride)) };
    }
    b.for_panels(|panel, column, depth| {
        let a = a.window([0, depth], [a.rows, panel.columns]);
        unsafe { simd::multiply_add(a, Matrix { columns: a.columns, ..panel }.transposed(), sums.add(column), stride) };
    });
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
    let along = if P::SPARSE { P::VECTOR } else { P::PACKED };
    !matches!(along, Some(axis) if axis != K::ID)
}
