//! Loads at shifted indices. A run that starts anywhere lies within two aligned ones, so a thread loads those and picks
//! its elements. With a constant shift the picking vanishes, and neighbouring shifts share their loads.

use super::layout::offset;
use super::memory::run;
use super::ptx::{convert::unpack, memory::load_settled};
use crate::view::{Line, ValueOf};
use crate::{Dim, Parameter, Tile, View};
use core::hint::select_unpredictable;

const LONGEST_RUN: usize = 16;

/// Reads a tile from a view of whole axes, at the indices that its lines give.
#[inline(always)]
pub(crate) fn load_moved<P: Parameter, R: Dim, C: Dim>(
    view: &View<'_, P, R, C>,
    rows: Line,
    columns: Line,
) -> Tile<R, C, ValueOf<P>> {
    if const { run::<P, R>() > 1 } {
        load_rows(&view.with::<C, R>(view.columns, view.rows), columns, rows).t()
    } else {
        load_rows(view, rows, columns)
    }
}

#[inline(always)]
fn load_rows<P: Parameter, R: Dim, C: Dim>(
    view: &View<'_, P, R, C>,
    rows: Line,
    columns: Line,
) -> Tile<R, C, ValueOf<P>> {
    let (run, mut values) = (run::<P, C>(), [Default::default(); 2 * LONGEST_RUN]);
    // How far a run's lowest index lies past an aligned one.
    let skew = columns.offset.cast_unsigned().wrapping_add(columns.backwards.into()) % run as u32;
    Tile::from_slots(
        #[inline(always)]
        |row, column| {
            if column % run == 0 {
                let lowest = columns.index(offset::<C>(column) + if columns.backwards { run as u32 - 1 } else { 0 });
                values = window(view, rows.index(offset::<R>(row)), lowest.wrapping_sub(skew), skew);
            }
            select_unpredictable(columns.backwards, values[run - 1 - column % run], values[column % run])
        },
    )
}

/// Starts with the run that lies `skew` past the aligned column `first`.
#[inline(always)]
fn window<P: Parameter, R: Dim, C: Dim>(
    view: &View<'_, P, R, C>,
    row: u32,
    first: u32,
    skew: u32,
) -> [ValueOf<P>; 2 * LONGEST_RUN] {
    let (run, (down, has_row)) = (run::<P, C>(), view.offset(view.rows, row));
    let fetch = #[inline(always)]
    |skipped: usize, count: usize| {
        let column = first.wrapping_add(skipped as u32);
        let (across, has_column) = view.offset(view.columns, column);
        let address = view.address.wrapping_add(down).wrapping_add(if run > 1 { column as usize } else { across });
        // SAFETY: the run starts at an element of the tensor, stays within its aligned 16 bytes, and is an input's.
        unsafe { load_settled(address, count * size_of::<P::Element>(), has_row & has_column, view.block.ready.get()) }
    };
    let mut values = [Default::default(); 2 * LONGEST_RUN];
    for half in 0..2 {
        let words = fetch(half * run, run);
        for within in 0..run {
            let place = half * run + within;
            let exists = within == 0 || first.wrapping_add(place as u32) < view.columns.live;
            values[place] = select_unpredictable(exists, unpack::<P::Element>(&words, within), Default::default());
        }
    }
    // A shift by one takes a single element of one of the runs, and so saves the others' registers.
    if run > 2 {
        for (place, alone_at) in [(run - 1, run - 1), (run, 1)] {
            let alone = unpack::<P::Element>(&fetch(place, 1), 0);
            values[place] = select_unpredictable(skew as usize == alone_at, alone, values[place]);
        }
    }
    for bit in 0..run.ilog2() {
        for place in 0..2 * run - (1 << bit) {
            values[place] = select_unpredictable(skew >> bit & 1 == 1, values[place + (1 << bit)], values[place]);
        }
    }
    values
}
