//! Tensor-core kernels on sm_80 and later.
//!
//! A block takes one tile of the grid, and all its warps both copy and compute: registers cannot move between warps
//! here, so one that only copied would hold as many as the others. Instead of running ahead through the body, each
//! product guesses that its operands' next tiles are the next to be wanted, and starts `cp.async` copies of those.

mod buffers;
mod operand;
mod product;
mod step;
mod store;
mod transfer;

use super::{Block, ptx};
use crate::lowering::{Body, Place, unravel};

pub(super) use buffers::Buffers;
pub(super) use product::{multiply_tile, multiply_views};
pub(super) use store::{store_units, stores_units};

/// Tiles of the outer axes that sweep the innermost one together, so that the blocks in flight share operands in L2.
const BAND: u32 = 32;

/// Runs this block's tile of the grid.
///
/// # Safety
/// The words must have passed the launcher's checks, and the launch must have the geometry of `B`'s plan.
#[inline(always)]
pub unsafe fn run_buffered<B: Body>(words: &[u64]) {
    // SAFETY: the caller's promise; block numbers map one to one onto tiles.
    unsafe { B::run(&Block::new(0), words, place::<B>(words)) };
    // The last guesses may still be in flight, and must not outlive the block's shared memory.
    ptx::memory::await_copies();
}

/// Blocks take the tiles last to first, so that causal work starts with its longest rows and ends evenly.
#[inline(always)]
fn place<B: Body>(words: &[u64]) -> Place {
    let ((inner, tile), outer) = (B::GRID[0], &B::GRID[1..]);
    let (number, sweep) = (ptx::blocks() - 1 - ptx::block(), (words[inner] as u32).div_ceil(tile).max(1));
    let band = number / sweep / BAND * BAND;
    let (height, within) = ((ptx::blocks() / sweep - band).clamp(1, BAND), number - band * sweep);
    let mut place = Place::default();
    place[inner] = within / height;
    unravel(band + within % height, outer, words, &mut place);
    place
}
