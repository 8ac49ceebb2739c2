//! What the code that `#[kernel]` writes is built from. It changes with the macro, and is no interface for authors.
#![allow(missing_docs)]

mod bind;
mod grid;
mod segments;

pub use crate::target::{Block, prefetch, read_index, run, stage};
#[cfg(target_arch = "nvptx64")]
pub use crate::target::{run_mma_sync, run_wgmma};
pub use crate::view::{Interval, Remap};
pub use bind::{Bounds, Is, full, group, is, is_live, select, span, view, walk};
pub(crate) use grid::Grid;
pub use grid::{Part, Place, Segment};
pub(crate) use segments::SegmentScheduler;
pub use seq_macro::seq;
pub use tile_plan::names;
pub use tile_plan::plan::*;

/// [`Side::Rows`], as a type.
pub enum AlongRows {}
/// Any other [`Side`], as a type.
pub enum AlongColumns {}

/// One variant's body, in one role.
pub trait Body {
    const PLAN: Plan;
    /// The grid's axes and their tile sizes, the fastest first.
    const GRID: &'static [(usize, u32)];
    /// The grid axis whose indices are groups, and the axis of their members.
    const GROUP: Option<(usize, usize)>;
    const SEGMENTS: Option<Segmentation>;

    /// Binds the arguments for the tile at `place`, and runs the author's code.
    ///
    /// # Safety
    /// The words must have passed the launcher's checks, and no other block may have this place.
    unsafe fn run(block: &Block, words: &[u64], place: Place);
}
