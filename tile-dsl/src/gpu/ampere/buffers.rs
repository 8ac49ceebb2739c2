//! Which tiles of each operand are in shared memory, or on their way. All of a block's threads agree on it.
//!
//! An operand has a ring of buffers of its own. One holds the current tile, and the others those that follow it.

use crate::lowering::Reach;
use core::cell::Cell;

/// The most operands that a kernel may have.
const SLOTS: usize = 8;

/// A tile of a tensor: the start and the live length of its rows, and of its columns.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Window((u32, u32), (u32, u32));

impl Window {
    #[inline(always)]
    pub(super) fn new(rows: Reach, columns: Reach) -> Self {
        Self((rows.start, rows.live), (columns.start, columns.live))
    }
}

/// Where a product finds the tile that it wants.
#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
pub(super) enum Found {
    /// The product before used it too.
    Current,
    /// It was guessed, so its copy has started.
    Next,
    /// The ring has yet to be used.
    Empty,
    /// The ring holds other tiles.
    Stale,
}

#[derive(Default)]
struct Ring {
    stage: Cell<u32>,
    /// The current tile, and the guess at the next.
    windows: Cell<Option<(Window, Window)>>,
}

#[derive(Default)]
pub(in crate::target) struct Buffers([Ring; SLOTS]);

impl Buffers {
    /// Where ring `slot` has `wanted`.
    #[inline(always)]
    pub(super) fn find(&self, slot: u32, stages: u32, wanted: Window) -> Found {
        match self.0[slot as usize].windows.get() {
            None => Found::Empty,
            Some((current, _)) if current == wanted => Found::Current,
            Some((_, next)) if next == wanted && stages > 1 => Found::Next,
            Some(_) => Found::Stale,
        }
    }

    /// Notes the ring's new current tile and the guess at its next. Returns the stage that is to hold the first.
    #[inline(always)]
    pub(super) fn turn(&self, slot: u32, stages: u32, found: Found, windows: (Window, Window)) -> u32 {
        let Ring { stage, windows: held } = &self.0[slot as usize];
        held.set(Some(windows));
        stage.set(match found {
            Found::Current => stage.get(),
            Found::Next if stage.get() + 1 < stages => stage.get() + 1,
            _ => 0,
        });
        stage.get()
    }
}
