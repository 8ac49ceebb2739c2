//! Stores through the copy engine. Each warp sends its own 16 rows, 128 bytes of each at a time, so it waits neither
//! for other warps nor for memory. In a flipped variant a warp holds 16 columns instead, so a warpgroup fills its four
//! warps' boxes together.

use super::{State, corner, swizzle};
use crate::lowering::{Indexing, Interval, Path, Pipeline, STORE_BOX_BYTES as BOX_BYTES, STORE_ROWS, Side};
use crate::target::memory::put_words;
use crate::target::ptx::{self, convert};
use crate::view::{ValueOf, Write};
use crate::{Dim, Parameter, Tile, View};

#[inline(always)]
pub(in crate::target) fn store<P: Parameter, R: Dim, C: Dim>(
    view: &View<'_, P, R, C>,
    tile: Tile<R, C, ValueOf<P>>,
    write: Write,
) {
    let (state, size) = (&view.block.hopper, size_of::<P::Element>() as u32);
    let (band_start, across) = (|band: usize| 16 * P::PLAN.layout.row_warps * band as u32, 128 / size);
    if const { matches!(R::SIDE, Side::Rows) } {
        for band in 0..R::SLOTS / 2 {
            for number in 0..C::TILE / across {
                let (corner, slots) =
                    ([16 * state.warp + band_start(band), across * number], (across / 4 * number) as usize);
                store_box(view, corner, write, |row, column| tile.slot(2 * band + row, slots + column));
            }
        }
        return;
    }
    // The four boxes cover the warpgroup's 64 columns, and as many rows as a box has columns.
    let (group, member, side_by_side) = (state.warp / 4, state.warp % 4, 64 / across);
    for band in 0..C::SLOTS / 2 {
        for number in 0..R::TILE / across {
            let (buffer, slots) = (next_buffer::<P>(state), (across / 4 * number) as usize);
            let apart = P::PLAN.pipeline.epilogue_stages * BOX_BYTES;
            state.await_warpgroup();
            fill_transposed::<P>(buffer - member * apart, apart, member, |row, column| {
                tile.slot(slots + column, 2 * band + row)
            });
            ptx::sync::fence_async();
            state.await_warpgroup();
            let column = band_start(band) + 64 * group + member % side_by_side * across;
            send(view, buffer, across * number + member / side_by_side * 16, column, write);
        }
    }
}

/// Has this warp write the box at a `corner` of the view. `value` counts this thread's slots from there.
#[inline(always)]
pub(super) fn store_box<P: Parameter, R: Dim, C: Dim>(
    view: &View<'_, P, R, C>,
    [row, column]: [u32; 2],
    write: Write,
    value: impl Fn(usize, usize) -> ValueOf<P>,
) {
    let buffer = next_buffer::<P>(&view.block.hopper);
    ptx::sync::warp_barrier();
    fill::<P>(buffer, value);
    ptx::sync::fence_async();
    ptx::sync::warp_barrier();
    send(view, buffer, row, column, write);
}

/// This warp's next buffer, once the copy engine has done with it.
#[inline(always)]
fn next_buffer<P: Parameter>(state: &State) -> u32 {
    let Pipeline { epilogue, epilogue_stages, .. } = P::PLAN.pipeline;
    let stage = state.epilogue_stage.replace((state.epilogue_stage.get() + 1) % epilogue_stages);
    ptx::tma::await_stores(epilogue_stages - 1);
    ptx::shared() + epilogue + (state.warp * epilogue_stages + stage) * BOX_BYTES
}

/// Starts to write this warp's full buffer to the box at `row` and `column` of the view.
#[inline(always)]
fn send<P: Parameter, R: Dim, C: Dim>(view: &View<'_, P, R, C>, buffer: u32, row: u32, column: u32, write: Write) {
    let Path::TmaStore { map } = P::PATH else { unreachable!() };
    // The copy engine clips at the tensor's end, but knows no other. It writes whole 16-byte units, and whole groups.
    let is_uncut = |cut: bool, interval: Interval, end| !cut || end <= interval.live || interval.reaches_the_end();
    let exact = is_uncut(R::CUT, view.rows, row + STORE_ROWS)
        && is_uncut(C::CUT, view.columns, C::TILE)
        && (P::INDEXING != Indexing::Grouped || STORE_ROWS.is_multiple_of(view.remap.length))
        && (view.columns.live * size_of::<P::Element>() as u32).is_multiple_of(16);
    let (map, corner, wanted) =
        (view.block.hopper.map(map), corner(view, row, column), exact & ptx::thread().is_multiple_of(32));
    // SAFETY: this warp owns the box, and the buffer rests until `await_stores` lets it be filled again.
    unsafe {
        match write {
            Write::Replace => ptx::tma::store(buffer, map, P::RANK, corner, P::CACHE, wanted),
            Write::Add => ptx::tma::add(buffer, map, P::RANK, corner, wanted),
        }
    }
    ptx::tma::commit();
    if exact {
        return;
    }
    // Where data places the rows, or tiles are shortened, many boxes come this way.
    let is_common = R::CUT || P::PLAN.balances(C::ID);
    if is_common && (view.columns.live * size_of::<P::Element>() as u32).is_multiple_of(16) {
        write_edge(view, buffer, [row, column], 16, write);
    } else {
        write_edge(view, buffer, [row, column], size_of::<P::Element>(), write);
    }
}

/// Fills a buffer with `value(row, column)`, which count this thread's slots from the box's corner.
#[inline(always)]
fn fill<P: Parameter>(buffer: u32, value: impl Fn(usize, usize) -> ValueOf<P>) {
    let lane = ptx::thread() % 32;
    let pair = |row, column| convert::pack::<P::Element>(value(row, column), value(row, column + 1));
    let word = |row, column| convert::pack::<P::Element>(value(row, column), value(row, column));
    for quarter in 0..4 {
        let byte = 32 * quarter as u32;
        if size_of::<P::Element>() == 2 {
            let column = 4 * quarter;
            let words = [pair(0, column), pair(1, column), pair(0, column + 2), pair(1, column + 2)];
            // SAFETY: within the buffer, and the whole warp is here.
            unsafe { ptx::memory::store_matrices(buffer + swizzle(lane % 16, byte + lane / 16 * 16), words, false) };
        } else {
            for row in 0..2 {
                let address = buffer + swizzle(lane / 4, byte + lane % 4 * 8) + 1024 * row as u32;
                let words = [word(row, 2 * quarter), word(row, 2 * quarter + 1), 0, 0];
                // SAFETY: within the buffer.
                unsafe { ptx::memory::store_shared(address, 8, words, true) };
            }
        }
    }
}

/// Puts the transpose of `value(row, column)` into warp `member`'s share of four buffers, which lie `apart`.
#[inline(always)]
fn fill_transposed<P: Parameter>(first: u32, apart: u32, member: u32, value: impl Fn(usize, usize) -> ValueOf<P>) {
    let lane = ptx::thread() % 32;
    if size_of::<P::Element>() == 2 {
        let pair = |row, column| convert::pack::<P::Element>(value(row, column), value(row, column + 1));
        let address = first + swizzle(lane % 8 + lane / 16 * 8, 32 * member + lane / 8 % 2 * 16);
        for buffer in 0..4 {
            let column = 4 * buffer as usize;
            let words = [pair(0, column), pair(1, column), pair(0, column + 2), pair(1, column + 2)];
            // SAFETY: within the buffer, and the whole warp is here.
            unsafe { ptx::memory::store_matrices(address + buffer * apart, words, true) };
        }
        return;
    }
    // In this form all the addresses follow from one register.
    let own = first + member / 2 * apart + swizzle(lane % 4 * 2, 64 * (member % 2) + lane / 4 * 4);
    for row in 0..2 {
        for column in 0..8 {
            let (odd, eights) = (column as u32 % 2, column as u32 / 2);
            let address =
                (own ^ (32 * row as u32 + 16 * odd)) + 128 * odd + 1024 * (eights % 2) + eights / 2 * 2 * apart;
            let word = convert::pack_word::<P::Element>(|_| value(row, column));
            // SAFETY: within the buffer.
            unsafe { ptx::memory::store_shared(address, 4, [word; 4], true) };
        }
    }
}

/// Has the warp write a buffer's live part itself, `unit` bytes a lane at a time. No unit may be live only in part.
#[inline(always)]
fn write_edge<P: Parameter, R, C>(view: &View<'_, P, R, C>, buffer: u32, corner: [u32; 2], unit: usize, write: Write) {
    let (size, [first_row, first_column]) = (size_of::<P::Element>(), corner);
    // Counting from the box's corner, all boxes share their invariants, which would otherwise take a register each.
    let from = |interval: Interval, first| interval.part(interval.start + first, interval.live.saturating_sub(first));
    let (rows, columns) = (from(view.rows, first_row), from(view.columns, first_column));
    let (part, skipped) = if View::<P, R, C>::LINEAR {
        (view.with::<R, C>(rows, columns), 0)
    } else {
        (view.with(view.rows, columns), first_row)
    };
    let rows = if columns.live > 0 { rows.live.min(STORE_ROWS) } else { 0 };
    let mut byte = ptx::thread() % 32 * unit as u32;
    while byte < 128 * rows {
        let (row, column) = (byte / 128, byte % 128 / size as u32);
        // SAFETY: within the buffer; and the unit is live and this warp's.
        unsafe {
            let words = ptx::memory::load_shared(buffer + swizzle(row, byte % 128), unit);
            put_words(part.element(skipped + row, column), unit, words, write, P::CACHE, column < columns.live);
        }
        byte += 32 * unit as u32;
    }
}
