//! Loads and stores by the threads themselves, in runs as wide as the launcher's checks allow.

use super::layout::{self, is_live, offset};
use super::ptx::convert::{pack_word, unpack};
use super::{ampere, hopper, packed, ptx, staging, transpose};
use crate::lowering::{Cache, Path, Side};
use crate::view::{ValueOf, Write, is_packed_along};
use crate::{Dim, Element, One, Parameter, Tile, View};

/// The adjacent elements along `C` that one instruction moves.
pub(super) const fn run<P: Parameter, C: Dim>() -> usize {
    match P::VECTOR {
        Some(axis) if axis == C::ID && matches!(C::SIDE, Side::Columns) => {
            let (held, fit) = (P::PLAN.layout.run as usize, 16 / size_of::<P::Element>());
            if held < fit { held } else { fit }
        }
        _ => 1,
    }
}

/// Where a thread's slot is in memory, given its row.
#[inline(always)]
fn address<P: Parameter, R, C: Dim>(view: &View<'_, P, R, C>, row: u32, slot: usize) -> *mut P::Element {
    if const { !View::<P, R, C>::LINEAR } {
        return view.element(row, offset::<C>(slot));
    }
    // A known stride lets the slots of a row share one address register.
    let stride = if P::VECTOR == Some(C::ID) { 1 } else { view.columns.stride };
    let first = offset::<C>(0);
    let column = (view.columns.start + first) as usize * stride;
    let line = view.address.wrapping_add((view.rows.start + row) as usize * view.rows.stride + column);
    line.wrapping_add((offset::<C>(slot) - first) as usize * stride)
}

#[inline(always)]
pub(crate) fn load<P: Parameter, R: Dim, C: Dim>(view: &View<'_, P, R, C>) -> Tile<R, C, ValueOf<P>> {
    if const { is_packed_along::<P, R>() } {
        return packed::read(&view.with::<C, R>(view.columns, view.rows), offset::<C>).t();
    } else if const { P::PACKED.is_some() } {
        return packed::read(view, offset::<R>);
    }
    if const { P::PLAN.is_producer() } {
        hopper::fetch_ahead(view);
    }
    if const {
        let is_staged = matches!((P::PATH, P::VECTOR), (Path::Staged { .. }, Some(axis)) if axis == R::ID);
        run::<P, R>() > 1 || transpose::applies::<P, C, R>() || is_staged
    } {
        load_rows(&view.with::<C, R>(view.columns, view.rows)).t()
    } else {
        load_rows(view)
    }
}

#[inline(always)]
fn load_rows<P: Parameter, R: Dim, C: Dim>(view: &View<'_, P, R, C>) -> Tile<R, C, ValueOf<P>> {
    if const { transpose::applies::<P, R, C>() } {
        return transpose::load(view);
    }
    if const { matches!(P::PATH, Path::Staged { .. }) } { staging::load(view) } else { read(view, offset::<R>) }
}

#[inline(always)]
pub(crate) fn gather<P: Parameter, R: Dim, C: Dim>(
    view: &View<'_, P, R, C>,
    indices: Tile<R, One, i32>,
) -> Tile<R, C, ValueOf<P>> {
    let source = |slot| indices.slot(slot, 0).cast_unsigned();
    if const { P::PACKED.is_some() } { packed::read(view, source) } else { read(view, source) }
}

/// Fills each row of a tile from the view's row `source(row)`, if that is live.
#[inline(always)]
fn read<P: Parameter, R: Dim, C: Dim>(
    view: &View<'_, P, R, C>,
    source: impl Fn(usize) -> u32,
) -> Tile<R, C, ValueOf<P>> {
    if const { !View::<P, R, C>::LINEAR } {
        // A page is looked up once for each row, or each column.
        let rows = Tile::<R, One, _>::from_slots(|row, _| view.offset(view.rows, source(row)));
        let columns = Tile::<One, C, _>::from_slots(|_, column| view.offset(view.columns, offset::<C>(column)));
        return unpack_runs::<P, R, C>(
            #[inline(always)]
            |row, column, bytes| {
                let ((down, has_row), (across, has_column)) = (rows.slot(row, 0), columns.slot(0, column));
                let address = view.address.wrapping_add(down).wrapping_add(across);
                // SAFETY: the run starts at a live element, and stays within its aligned 16 bytes.
                unsafe { ptx::memory::load(address, bytes, P::CACHE, has_row & has_column) }
            },
        );
    }
    unpack_runs::<P, R, C>(
        #[inline(always)]
        |row, column, bytes| {
            let wanted = (source(row) < view.rows.live) & is_live::<C>(column, view.columns.live) & view.present;
            // SAFETY: the run starts at a live element, and stays within its aligned 16 bytes.
            unsafe { ptx::memory::load(address(view, source(row), column), bytes, P::CACHE, wanted) }
        },
    )
}

/// Builds a tile from `fetch(row, column, bytes)`, which gives the packed run that starts at those slots.
#[inline(always)]
pub(super) fn unpack_runs<P: Parameter, R: Dim, C: Dim>(
    fetch: impl Fn(usize, usize, usize) -> [u32; 4],
) -> Tile<R, C, ValueOf<P>> {
    let (run, mut words) = (run::<P, C>(), [0; 4]);
    Tile::from_slots(
        #[inline(always)]
        |row, column| {
            if column % run == 0 {
                words = fetch(row, column, run * size_of::<P::Element>());
            }
            unpack::<P::Element>(&words, column % run)
        },
    )
}

#[inline(always)]
pub(crate) fn store<P: Parameter, R: Dim, C: Dim>(
    view: &View<'_, P, R, C>,
    tile: Tile<R, C, ValueOf<P>>,
    write: Write,
) {
    if const { P::PLAN.is_producer() } || const { P::PLAN.split.is_some() } && !view.block.stores.get() {
        return;
    }
    // Another thread may still have to read these elements, or may come back to them.
    if P::REVISITED || P::READ_BACK && layout::is_replicated::<R, C>(P::PLAN) {
        layout::synchronize(P::PLAN);
    }
    if const {
        let is_boxed_down_rows = matches!((P::PATH, P::VECTOR), (Path::TmaStore { .. }, Some(axis)) if axis == R::ID);
        is_boxed_down_rows || run::<P, R>() > 1
    } {
        store_rows(&view.with::<C, R>(view.columns, view.rows), tile.t(), write);
    } else {
        store_rows(view, tile, write);
    }
    if P::REVISITED {
        layout::synchronize(P::PLAN);
    }
}

#[inline(always)]
fn store_rows<P: Parameter, R: Dim, C: Dim>(view: &View<'_, P, R, C>, tile: Tile<R, C, ValueOf<P>>, write: Write) {
    if const { matches!(P::PATH, Path::TmaStore { .. }) } {
        return hopper::store(view, tile, write);
    }
    if const { ampere::stores_units::<P, R, C>() } && write == Write::Replace && view.columns.live == C::TILE {
        return ampere::store_units(view, tile);
    }
    let is_written = |row| is_live::<R>(row, view.rows.live) & view.takes(view.rows, offset::<R>(row));
    write_rows(view, tile, write, |row| (offset::<R>(row), is_written(row)));
}

/// Writes each row of a tile to the view's row that its index names, if that is live.
#[inline(always)]
pub(crate) fn scatter<P: Parameter, R: Dim, C: Dim>(
    view: &View<'_, P, R, C>,
    indices: Tile<R, One, i32>,
    tile: Tile<R, C, ValueOf<P>>,
) {
    let index = |row| indices.slot(row, 0).cast_unsigned();
    write_rows(view, tile, Write::Replace, |row| (index(row).min(view.rows.live), index(row) < view.rows.live));
}

/// `target` gives the view's row for each of the tile's, and whether to write it.
#[inline(always)]
fn write_rows<P: Parameter, R: Dim, C: Dim>(
    view: &View<'_, P, R, C>,
    tile: Tile<R, C, ValueOf<P>>,
    write: Write,
    target: impl Fn(usize) -> (u32, bool),
) {
    if layout::slice(P::PLAN) > 0 {
        return;
    }
    let (run, live) = (run::<P, C>(), view.columns.live);
    let elected = layout::is_first_replica::<R, C>(P::PLAN);
    let whole = live - live % run as u32;
    for row in 0..R::SLOTS {
        let wanted = elected & target(row).1;
        for first in 0..C::SLOTS / run {
            let (column, values) = (first * run, &tile.slots()[row * C::SLOTS + first * run..][..run]);
            let address = address(view, target(row).0, column);
            let wanted = wanted & view.takes(view.columns, offset::<C>(column));
            // SAFETY: the whole run is live, and this thread may write it.
            unsafe { put(address, values, write, P::CACHE, wanted & is_live::<C>(column, whole)) };
        }
    }
    if whole < live {
        write_ragged_run(view, tile, write, |row| (target(row).0, elected & target(row).1));
    }
}

/// Writes each row's last live run, which is not whole, an element at a time.
#[inline(always)]
fn write_ragged_run<P: Parameter, R: Dim, C: Dim>(
    view: &View<'_, P, R, C>,
    tile: Tile<R, C, ValueOf<P>>,
    write: Write,
    target: impl Fn(usize) -> (u32, bool),
) {
    let (run, live) = (run::<P, C>(), view.columns.live);
    let start = live - live % run as u32;
    for row in 0..R::SLOTS {
        for within in 0..run - 1 {
            let (mut value, mut held) = (tile.slot(row, within), false);
            for first in 0..C::SLOTS / run {
                if offset::<C>(first * run) == start {
                    (value, held) = (tile.slot(row, first * run + within), true);
                }
            }
            let ((row, wanted), column) = (target(row), start + within as u32);
            // SAFETY: the element is live, and this thread may write it.
            unsafe { put(view.element(row, column), &[value], write, P::CACHE, wanted & held & (column < live)) };
        }
    }
}

/// Writes a run of values, if `wanted`.
///
/// # Safety
/// If `wanted`, the run must be aligned and in bounds. No other thread may read it, or add to it.
#[inline(always)]
pub(super) unsafe fn put<T: Element>(address: *mut T, values: &[T::Value], write: Write, cache: Cache, wanted: bool) {
    let words = pack_run::<T>(values.len(), |index| values[index]);
    // SAFETY: the caller's promise.
    unsafe { put_words(address, values.len() * size_of::<T>(), words, write, cache, wanted) };
}

/// Like [`put`], for a run of so many `bytes` that is already packed.
#[inline(always)]
pub(super) unsafe fn put_words<T: Element>(
    address: *mut T,
    bytes: usize,
    words: [u32; 4],
    write: Write,
    cache: Cache,
    wanted: bool,
) {
    // SAFETY: the caller's promise.
    unsafe {
        match (write, size_of::<T>()) {
            (Write::Replace, _) => ptx::memory::store(address, bytes, words, cache, wanted),
            (Write::Add, 4) => ptx::memory::add(address, bytes, words, wanted),
            (Write::Add, _) => {
                let old = ptx::memory::load(address, bytes, cache, wanted);
                let sums = pack_run::<T>(bytes / size_of::<T>(), |index| {
                    unpack::<T>(&old, index) + unpack::<T>(&words, index)
                });
                ptx::memory::store(address, bytes, sums, cache, wanted);
            }
        }
    }
}

#[inline(always)]
fn pack_run<T: Element>(count: usize, value: impl Fn(usize) -> T::Value) -> [u32; 4] {
    let word = |word: usize| pack_word::<T>(|index| value((word * 4 / size_of::<T>() + index).min(count - 1)));
    [word(0), word(1), word(2), word(3)]
}

/// Reads an element of a tensor that places or bounds an axis. Gives zero unless `wanted`.
///
/// # Safety
/// If `wanted`, `address` must be inside the tensor.
#[inline(always)]
pub unsafe fn read_index(address: *mut i32, wanted: bool) -> i32 {
    // SAFETY: the caller's promise.
    unsafe { ptx::memory::load(address, 4, Cache::Normal, wanted)[0].cast_signed() }
}
