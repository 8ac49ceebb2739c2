//! Which tiles of each operand are in shared memory, or on their way. All of a block's threads agree on it.
//!
//! An operand has stages of its own. One holds the current tile, and the others those that follow it.

use crate::lowering::{Interval, MAX_OPERANDS};
use core::cell::Cell;

/// A tile of a tensor: the start and the live length of its rows, and of its columns.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Window((u32, u32), (u32, u32));

impl Window {
    #[inline(always)]
    pub(super) fn new(rows: Interval, columns: Interval) -> Self {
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
    /// The operand has yet to be used.
    Empty,
    /// Its stages hold other tiles.
    Stale,
}

#[derive(Default)]
struct OperandState {
    stage: Cell<u32>,
    /// The current tile, and the guess at the next.
    windows: Cell<Option<(Window, Window)>>,
}

#[derive(Default)]
pub(in crate::target) struct State([OperandState; MAX_OPERANDS]);

impl State {
    /// Where operand `slot` has `wanted`.
    #[inline(always)]
    pub(super) fn find(&self, slot: u32, stages: u32, wanted: Window) -> Found {
        match self.0[slot as usize].windows.get() {
            None => Found::Empty,
            Some((current, _)) if current == wanted => Found::Current,
            Some((_, next)) if next == wanted && stages > 1 => Found::Next,
            Some(_) => Found::Stale,
        }
    }

    /// Notes an operand's new current tile and the guess at its next. Returns the stage that is to hold the first.
    #[inline(always)]
    pub(super) fn advance(&self, slot: u32, stages: u32, found: Found, windows: (Window, Window)) -> u32 {
        let OperandState { stage, windows: held } = &self.0[slot as usize];
        held.set(Some(windows));
        stage.set(match found {
            Found::Current => stage.get(),
            Found::Next if stage.get() + 1 < stages => stage.get() + 1,
            _ => 0,
        });
        stage.get()
    }
}
