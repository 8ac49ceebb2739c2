//! The sides of a product, as matrices with one stride along each axis.

use super::simd::Matrix;
use crate::element::sparse::{self, GROUP};
use crate::lowering::{Indexing, Interval};
use crate::{Axis, Float, One, Parameter, Tile, View};
use core::mem::MaybeUninit;

/// Calls `use_it` with the live part of a view. If pages or groups make that uneven, it must be one tile, and is
/// copied first.
#[inline(always)]
pub(super) fn with_matrix<P: Parameter<Element: Float>, R: Axis, C: Axis>(
    view: &View<'_, P, R, C>,
    use_it: impl FnOnce(Matrix<P::Element>),
) {
    /// Every element of a view that is not present.
    static ZERO: u32 = 0;
    let (rows, columns) = (view.rows.live as usize, view.columns.live as usize);
    let mut copy = MaybeUninit::<Tile<R, C, P::Element>>::uninit();
    let (address, row_stride, column_stride) = match (stride(view, view.rows), stride(view, view.columns)) {
        _ if !view.present => ((&raw const ZERO).cast(), 0, 0),
        (Some(row_stride), Some(column_stride)) => (view.element(0, 0).cast_const(), row_stride, column_stride),
        // SAFETY, for both: the copy has room for a tile.
        (None, _) => (unsafe { copy_rows(view, copy.as_mut_ptr().cast()) }, columns, 1),
        (_, None) => {
            (unsafe { copy_rows(&view.with::<C, R>(view.columns, view.rows), copy.as_mut_ptr().cast()) }, 1, rows)
        }
    };
    use_it(Matrix { address, rows, columns, row_stride, column_stride });
}

/// The distance between an interval's live elements, if they are evenly spaced and all in the tensor.
#[inline(always)]
fn stride<P: Parameter, R, C>(view: &View<'_, P, R, C>, interval: Interval) -> Option<usize> {
    let last = interval.live.saturating_sub(1);
    match P::INDEXING {
        Indexing::Grouped if interval.remapped && view.remap.length > 1 => {
            (last < view.remap.length).then(|| view.offset(interval, 1).0 - view.offset(interval, 0).0)
        }
        Indexing::Paged { size } if interval.remapped => {
            (interval.start % size + last < size && view.offset(interval, last).1).then_some(interval.stride)
        }
        _ => Some(interval.stride),
    }
}

/// Copies a view whose columns are linear, in row-major order.
///
/// # Safety
/// `to` must have room for its live elements.
unsafe fn copy_rows<P: Parameter<Element: Float>, R: Axis, C: Axis>(
    view: &View<'_, P, R, C>,
    to: *mut P::Element,
) -> *const P::Element {
    assert!(view.rows.live <= R::TILE && view.columns.live <= C::TILE);
    let (columns, stride) = (view.columns.live as usize, view.columns.stride);
    for row in 0..view.rows.live {
        // SAFETY: the caller's promise, and a row that is found is in the tensor. Zero bits are zero.
        unsafe {
            let to = to.add(row as usize * columns);
            match view.find(row, 0) {
                (from, true) if stride == 1 => to.copy_from_nonoverlapping(from, columns),
                (from, true) => (0..columns).for_each(|column| to.add(column).write(from.add(column * stride).read())),
                (_, false) => to.write_bytes(0, columns),
            }
        }
    }
    to
}

/// One tile of a sparse view, which is one group, with its zeros in place.
#[inline(always)]
pub(super) fn expand<P: Parameter<Element: Float>, R: Axis, K: Axis>(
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

/// Rows of `columns` elements, end to end.
#[inline(always)]
pub(super) fn held<T: Float>(elements: &[T], columns: usize) -> Matrix<T> {
    let rows = elements.len() / columns;
    Matrix { address: elements.as_ptr(), rows, columns, row_stride: columns, column_stride: 1 }
}
