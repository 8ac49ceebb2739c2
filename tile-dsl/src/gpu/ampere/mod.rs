//! Tensor-core kernels on sm_80 and later.
//!
//! All of a block's warps both copy and compute: registers cannot move between warps here, so one that only copied
//! would hold as many as the others. Instead of running ahead through the body, each product guesses that its operands'
//! next tiles are the next to be wanted, and starts `cp.async` copies of those.

mod atomic_product;
mod operand;
mod product;
mod stages;
mod step;
mod store;
mod transfer;

use super::{items, ptx};
use crate::lowering::{Body, Grid, Lowering, Place};

pub(super) use atomic_product::add_product;
pub(super) use product::{multiply_views, multiply_words};
pub(super) use stages::State;
pub(super) use store::{store_units, stores_units};

/// Tiles of the outer axes that sweep the innermost one together, so that the blocks in flight share operands in L2.
const BAND: u32 = 32;

/// Runs this block's share of the grid.
///
/// # Safety
/// The words must have passed the launcher's checks, and the launch must have the geometry of `B`'s plan.
#[inline(always)]
pub unsafe fn run_mma_sync<B: Body>(words: &[u64]) {
    const { assert!(matches!(B::PLAN.lowering, Lowering::MmaSync)) };
    // SAFETY: the caller's promise; `locate` maps numbers one to one onto tiles.
    unsafe { items::run::<B>(words, locate) };
    // The last guesses may still be in flight, and must not outlive the block's shared memory.
    ptx::memory::await_copies();
}

/// Blocks take the tiles last to first, so that causal work starts with its longest rows and ends evenly.
#[inline(always)]
fn locate<B: Body>(grid: &Grid<'_, B>, number: u32, place: &mut Place) {
    let (inner, outer) = (&B::GRID[0], &B::GRID[1..]);
    let tiles =
        if const { B::SEGMENTS.is_none() && B::PLAN.split.is_none() } { ptx::blocks() } else { grid.tiles(B::GRID) };
    let (number, sweep) = (tiles - 1 - number, grid.count(inner).max(1));
    let band = number / sweep / BAND * BAND;
    let (height, within) = ((tiles / sweep - band).clamp(1, BAND), number - band * sweep);
    place.tiles[inner.0] = within / height;
    grid.unravel(band + within % height, outer, place);
}
