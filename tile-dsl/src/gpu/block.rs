//! A block's state.

use super::{ampere, hopper, layout, ptx};
use crate::lowering::{Body, Part, Place};
use core::cell::Cell;

/// What a thread keeps from one tile operation to the next. After inlining it lives in registers.
pub struct Block {
    /// Whether the launch before may still be running.
    pub(super) early: Cell<bool>,
    /// This block's part of the tile's split loop, until that loop takes it.
    pub(super) part: Cell<Part>,
    /// Whether this is the one block of a split tile that writes outputs: the first, or after the loop the last to end.
    pub(super) stores: Cell<bool>,
    /// A word that is defined once the inputs may be read. It holds back the loads that depend on nothing else.
    pub(super) ready: Cell<u32>,
    pub(super) workspace: Cell<*mut u32>,
    pub(super) hopper: hopper::State,
    pub(super) ampere: ampere::State,
}

impl Block {
    /// `maps` is the address of the entry's tensor maps, or zero.
    #[inline(always)]
    pub(super) fn new(maps: u64) -> Self {
        Self {
            early: true.into(),
            part: Cell::default(),
            stores: true.into(),
            ready: Cell::default(),
            workspace: Cell::default(),
            hopper: hopper::State::new(maps),
            ampere: ampere::State::default(),
        }
    }

    #[inline(always)]
    pub(crate) fn handle(&self) -> Handle {
        Handle(self)
    }

    /// Starts a run of the body.
    #[inline(always)]
    pub fn begin<B: Body>(&self, words: &[u64], place: Place) {
        if const { B::PLAN.split.is_some() } {
            self.part.set(place.part);
            self.stores.set(place.part.number == 0);
            self.workspace.set(core::ptr::with_exposed_provenance_mut(words[words.len() - 2] as usize));
        }
    }

    /// Ends the part of a body that may overlap the launch before. Every block must get here before it exits, or the
    /// next launch could overtake that one.
    #[inline(always)]
    pub fn await_inputs<B: Body>(&self) {
        if B::PLAN.staged {
            ptx::memory::await_copies();
            layout::synchronize(B::PLAN);
        }
        if const { !(B::PLAN.is_producer() && B::PLAN.pipeline.preloads) } {
            self.await_launch_before();
        }
        self.ready.set(ptx::sync::landmark());
    }

    #[inline(always)]
    pub(super) fn await_launch_before(&self) {
        if self.early.replace(false) {
            ptx::sync::await_launch_before();
        }
    }
}

/// How a loop finds its block. A reference would put a lifetime on [`Tiles`](crate::Tiles).
#[derive(Clone, Copy)]
pub(crate) struct Handle(*const Block);

// SAFETY: a kernel has no way to hand a value to another thread.
unsafe impl Send for Handle {}
// SAFETY: as for `Send`.
unsafe impl Sync for Handle {}

impl Handle {
    /// # Safety
    /// The run of the body that made the handle must still be under way.
    #[inline(always)]
    pub(super) unsafe fn get<'block>(self) -> &'block Block {
        // SAFETY: the caller's promise.
        unsafe { &*self.0 }
    }
}
