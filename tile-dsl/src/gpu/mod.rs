//! The GPU lowering. Every thread runs the body on its own slots of each tile.
//!
//! A kernel without products gives a block one tile of the grid. One with products runs as `hopper` or `ampere`
//! describes.

mod ampere;
mod dot;
mod elements;
mod fragments;
mod hopper;
mod layout;
pub(crate) mod math;
mod memory;
mod product;
mod ptx;
mod reduce;
mod scan;
mod staging;
mod transpose;

use crate::lowering::{Body, Place, Role, unravel};

pub use ampere::run_buffered;
pub(crate) use dot::{dot, dot_narrow};
pub(crate) use elements::{add_element, pool, read_element};
pub(crate) use hopper::multiply_chain;
pub use hopper::run_persistent;
pub(crate) use layout::{is_first_replica, offset, partner};
pub use memory::read_index;
pub(crate) use memory::{gather, load, store};
pub use product::Lie;
pub(crate) use product::{multiply_tile, multiply_views};
pub(crate) use reduce::{reduce_columns, reduce_rows};
pub(crate) use scan::scan;
pub use staging::{prefetch, stage};

/// What a thread keeps from one tile operation to the next. After inlining it lives in registers.
pub struct Block {
    /// Whether the launch before may still be running.
    early: core::cell::Cell<bool>,
    engine: hopper::Engine,
    buffers: ampere::Buffers,
}

impl Block {
    #[inline(always)]
    fn new(maps: u64) -> Self {
        Self { early: true.into(), engine: hopper::Engine::new(maps), buffers: ampere::Buffers::default() }
    }

    /// Ends the part of a body that may overlap the launch before. Every block must get here before it exits, or the
    /// next launch could overtake that one.
    #[inline(always)]
    pub fn await_inputs<B: Body>(&self) {
        if B::PLAN.staged {
            ptx::memory::await_copies();
            layout::synchronize(B::PLAN);
        }
        if self.early.replace(false) {
            ptx::sync::await_launch_before();
        }
    }
}

/// Runs this block's tile of the grid.
///
/// # Safety
/// The words must have passed the launcher's checks, and the launch must have the geometry of `B`'s plan.
#[inline(always)]
pub unsafe fn run<B: Body>(words: &[u64]) {
    const { assert!(matches!(B::PLAN.role, Role::Alone)) };
    ptx::sync::admit_next_launch();
    let mut place = Place::default();
    unravel(ptx::block(), B::GRID, words, &mut place);
    // SAFETY: the caller's promise; block numbers are distinct.
    unsafe { B::run(&Block::new(0), words, place) };
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo<'_>) -> ! {
    // SAFETY: a trap ends the launch with an error.
    unsafe { core::arch::nvptx::trap() }
}
