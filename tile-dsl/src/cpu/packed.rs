//! Loads and products of packed views. Each of these takes a view that has the tensor's own rows.

use super::simd::{self, BLOCK, MOST_BLOCKS, Matrix, PackedRows};
use crate::view::ValueOf;
use crate::{Dim, ElementType, Float, Parameter, Storage, Tile, View};
use core::mem::MaybeUninit;

/// The rows and the blocks that a product of several rows widens at once. They stay in the second-level cache.
const PANEL_ROWS: usize = 128;
const PANEL_BLOCKS: usize = 2;

/// Part of a packed matrix, all of which is in its tensor.
#[derive(Clone, Copy)]
pub(super) struct PackedMatrix {
    rows: PackedRows,
    /// The columns of the first block that are not part of it, and how many are after those.
    skipped: usize,
    pub columns: usize,
}

impl PackedMatrix {
    /// The live part of a view.
    #[inline(always)]
    pub fn of<P: Parameter, R, C>(view: &View<'_, P, R, C>) -> Self {
        let (start, columns) = (view.columns.start as usize, view.columns.live as usize);
        let rows = PackedRows {
            address: view.row_start(0).0,
            rows: if view.present { view.rows.live as usize } else { 0 },
            row_bytes: view.rows.stride * size_of::<P::Element>(),
            format: view.format(),
            is_f16: P::Element::TYPE == ElementType::F16,
            length: view.columns.length,
            first_block: start / BLOCK,
            blocks: 0,
        };
        Self { rows, skipped: start % BLOCK, columns }
    }

    fn with_rows(self, first: usize, most: usize) -> Self {
        let (address, rows) = (self.rows.address.wrapping_add(first * self.rows.row_bytes), self.rows.rows - first);
        Self { rows: PackedRows { address, rows: rows.min(most), ..self.rows }, ..self }
    }

    /// Runs of up to so many `blocks`. Each comes with its own columns that are the matrix's, and the matrix's column
    /// at which those start.
    fn runs(self, blocks: usize) -> impl Iterator<Item = (PackedRows, core::ops::Range<usize>, usize)> {
        let end = if self.columns == 0 { 0 } else { self.skipped + self.columns };
        (0..end).step_by(blocks * BLOCK).map(move |start| {
            let own = self.skipped.saturating_sub(start)..(end - start).min(blocks * BLOCK);
            let (first_block, blocks) = (self.rows.first_block + start / BLOCK, own.end.div_ceil(BLOCK));
            (PackedRows { first_block, blocks, ..self.rows }, own, start.saturating_sub(self.skipped))
        })
    }

    /// Fills the start of `values` with one of its rows.
    fn read_row(self, row: usize, values: &mut [f32]) {
        let mut run = MaybeUninit::<[f32; MOST_BLOCKS * BLOCK]>::uninit();
        for (rows, own, column) in self.with_rows(row, 1).runs(MOST_BLOCKS) {
            // SAFETY: the row is in the tensor, and all of its run is written before part of it is read.
            unsafe {
                rows.widen(run.as_mut_ptr().cast(), 0);
                let own = core::slice::from_raw_parts(run.as_ptr().cast::<f32>().add(own.start), own.len());
                values[column..][..own.len()].copy_from_slice(own);
            }
        }
    }

    /// Adds each row's product with the vector `x` to its element of `y`.
    ///
    /// # Safety
    /// `x` must be readable, and as long as a row.
    pub unsafe fn dot<T: Float>(self, x: *const T, y: &mut [f32]) {
        #[repr(align(64))]
        struct Run([f32; MOST_BLOCKS * BLOCK]);
        let mut run = MaybeUninit::<Run>::uninit();
        for (rows, own, column) in self.runs(MOST_BLOCKS) {
            // SAFETY: the caller's promise, and the rows are in the tensor.
            unsafe {
                let (run, length) = ((&raw mut (*run.as_mut_ptr()).0).cast::<f32>(), rows.blocks * BLOCK);
                run.write_bytes(0, length);
                let run = core::slice::from_raw_parts_mut(run, length);
                simd::widen(x.add(column), &mut run[own]);
                rows.dot(run, y);
            }
        }
    }

    /// Calls `use_it` with each panel in turn as `f32`, and with the row and the column at which that starts.
    pub fn for_panels(self, mut use_it: impl FnMut(Matrix<f32>, usize, usize)) {
        // The spare line keeps a column's elements out of one set of the cache.
        const STRIDE: usize = PANEL_BLOCKS * BLOCK + 16;
        #[repr(align(64))]
        struct Panel([f32; PANEL_ROWS * STRIDE]);
        let mut panel = MaybeUninit::<Panel>::uninit();
        // SAFETY: only the address is taken.
        let panel = unsafe { (&raw mut (*panel.as_mut_ptr()).0).cast::<f32>() };
        for first in (0..self.rows.rows).step_by(PANEL_ROWS) {
            for (rows, own, column) in self.with_rows(first, PANEL_ROWS).runs(PANEL_BLOCKS) {
                // SAFETY: the rows are in the tensor, and the panel has room for them.
                unsafe { rows.widen(panel, STRIDE) };
                let (address, columns) = (panel.wrapping_add(own.start).cast_const(), own.len());
                use_it(
                    Matrix { address, rows: rows.rows, columns, row_stride: STRIDE, column_stride: 1 },
                    first,
                    column,
                );
            }
        }
    }
}

/// Fills each row of a tile from the view's row `source(row)`, if that is live.
#[inline(always)]
pub(super) fn read<P: Parameter, R: Dim, C: Dim>(
    view: &View<'_, P, R, C>,
    source: impl Fn(usize) -> u32,
) -> Tile<R, C, ValueOf<P>> {
    let (matrix, mut tile) = (PackedMatrix::of(view), Tile::<R, C>::full(0.0));
    for (slot, values) in tile.slots_mut().chunks_exact_mut(C::SLOTS).enumerate() {
        if (source(slot) as usize) < matrix.rows.rows {
            matrix.read_row(source(slot) as usize, values);
        }
    }
    // SAFETY: a packed tensor's elements load as `f32`.
    unsafe { core::mem::transmute_copy(&tile) }
}
