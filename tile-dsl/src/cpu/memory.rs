//! Loads and stores, a row at a time.

use super::elements::write_atomically;
use super::packed;
use super::simd::{self, LINE_BYTES};
use crate::lowering::Indexing;
use crate::view::{Line, ValueOf, Write, is_packed_along};
use crate::{Dim, Element, One, Parameter, Tile, View};

#[inline(always)]
pub(crate) fn load<P: Parameter, R: Dim, C: Dim>(view: &View<'_, P, R, C>) -> Tile<R, C, ValueOf<P>> {
    if const { is_packed_along::<P, R>() } {
        return packed::read(&view.with::<C, R>(view.columns, view.rows), |slot| slot as u32).t();
    } else if const { P::PACKED.is_some() } {
        return packed::read(view, |slot| slot as u32);
    }
    read(
        view,
        #[inline(always)]
        |slot| {
            prefetch_row(view, slot as u32 + R::TILE);
            slot as u32
        },
    )
}

/// Asks for a row of the next tile, if it is short. The processor follows a long one by itself.
#[inline(always)]
fn prefetch_row<P: Parameter, R: Dim, C: Dim>(view: &View<'_, P, R, C>, row: u32) {
    let bytes = C::SLOTS * size_of::<P::Element>();
    if !View::<P, R, C>::LINEAR {
        return;
    }
    if R::SLOTS > 1 && (LINE_BYTES..=4 * LINE_BYTES).contains(&bytes) && view.rows.start + row < view.rows.length {
        for line in 0..bytes / LINE_BYTES {
            simd::prefetch(view.element(row, 0).wrapping_byte_add(line * LINE_BYTES));
        }
    }
}

#[inline(always)]
pub(crate) fn gather<P: Parameter, R: Dim, C: Dim>(
    view: &View<'_, P, R, C>,
    indices: Tile<R, One, i32>,
) -> Tile<R, C, ValueOf<P>> {
    let source = |slot| indices.slot(slot, 0).cast_unsigned();
    if const { P::PACKED.is_some() } { packed::read(view, source) } else { read(view, source) }
}

/// Reads a tile from a view of whole axes, at the indices that its lines give.
#[inline(always)]
pub(crate) fn load_moved<P: Parameter, R: Dim, C: Dim>(
    view: &View<'_, P, R, C>,
    rows: Line,
    columns: Line,
) -> Tile<R, C, ValueOf<P>> {
    let mut tile = Tile::full(Default::default());
    for (slot, values) in (0..).zip(tile.slots_mut().chunks_exact_mut(C::SLOTS)) {
        let (row, mut column) = (rows.index(slot), 0);
        while column < C::SLOTS {
            let index = columns.index(column as u32);
            let (address, live) = view.find(row, index);
            let rest =
                if is_contiguous(view) && !columns.backwards { view.columns.live.saturating_sub(index) } else { 1 };
            let count = (rest as usize).clamp(1, C::SLOTS - column);
            if live {
                // SAFETY: the element is in the tensor, and so are those that follow it to the end of its row.
                unsafe { simd::widen(address, &mut values[column..][..count]) };
            }
            column += count;
        }
    }
    tile
}

/// Fills each row of a tile from the view's row `source(row)`, if that is live.
#[inline(always)]
fn read<P: Parameter, R: Dim, C: Dim>(
    view: &View<'_, P, R, C>,
    source: impl Fn(usize) -> u32,
) -> Tile<R, C, ValueOf<P>> {
    let mut tile = Tile::full(Default::default());
    for (slot, values) in tile.slots_mut().chunks_exact_mut(C::SLOTS).enumerate() {
        let (row, values) = (source(slot), &mut values[..view.columns.live as usize]);
        if row >= view.rows.live || !view.present {
            continue;
        }
        if is_contiguous(view) {
            if let (address, true) = view.find(row, 0) {
                // SAFETY: the row is in the tensor, and these columns are live.
                unsafe { simd::widen(address, values) };
            }
        } else {
            for (column, value) in (0..).zip(values) {
                let (address, live) = view.find(row, column);
                // SAFETY: a live element is inside the tensor.
                *value = unsafe { super::read_element::<P>(address, live) };
            }
        }
    }
    tile
}

#[inline(always)]
pub(crate) fn store<P: Parameter, R: Dim, C: Dim>(
    view: &View<'_, P, R, C>,
    tile: Tile<R, C, ValueOf<P>>,
    write: Write,
) {
    // SAFETY, for each call: the element is live, and this block owns it.
    let put = |element: *mut P::Element, value| {
        let new = P::Element::narrow(value);
        unsafe { *element = if write == Write::Add { Element::narrow((*element).widen() + new.widen()) } else { new } };
    };
    for (row, values) in (0..view.rows.live).zip(tile.slots().chunks_exact(C::SLOTS)) {
        let values = &values[..view.columns.live as usize];
        if !view.takes(view.rows, row) {
            continue;
        }
        if !is_contiguous(view) {
            for (column, &value) in (0..).zip(values).filter(|&(column, _)| view.takes(view.columns, column)) {
                put(view.element(row, column), value);
            }
        } else if write == Write::Add {
            let first = view.element(row, 0);
            values.iter().enumerate().for_each(|(column, &value)| put(first.wrapping_add(column), value));
        } else {
            // SAFETY: the row and these columns are live, and this block owns them.
            unsafe { simd::narrow(values, view.element(row, 0)) };
        }
    }
}

/// Writes each row of a tile to the view's row that its index names, if that is live.
#[inline(always)]
pub(crate) fn scatter<P: Parameter, R: Dim, C: Dim>(
    view: &View<'_, P, R, C>,
    indices: Tile<R, One, i32>,
    tile: Tile<R, C, ValueOf<P>>,
) {
    let (mut elements, live) = (Tile::<One, C, P::Element>::full(Default::default()), view.columns.live as usize);
    for (index, values) in indices.slots().iter().zip(tile.slots().chunks_exact(C::SLOTS)) {
        if index.cast_unsigned() < view.rows.live {
            // SAFETY: `elements` has room for a row.
            unsafe { simd::narrow(&values[..live], elements.slots_mut().as_mut_ptr()) };
            for (column, &element) in (0..).zip(&elements.slots()[..live]) {
                // SAFETY: the element is live, and blocks only scatter to the tensor.
                unsafe { write_atomically(view.element(index.cast_unsigned(), column), element) };
            }
        }
    }
}

#[inline(always)]
fn is_contiguous<P: Parameter, R, C>(view: &View<'_, P, R, C>) -> bool {
    if !view.columns.remapped {
        return view.columns.stride == 1;
    }
    P::INDEXING == Indexing::Grouped && view.remap.stride == 1 && view.columns.stride == view.remap.length as usize
}
