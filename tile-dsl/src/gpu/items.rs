//! A launch's *items*: its tiles, each once for every block that shares its loop.

use super::{Block, layout, ptx};
use crate::lowering::{self, Body, Grid, Part, Place, SegmentScheduler};

/// The slots of the device's workspace, which are the blocks that a split loop should keep busy.
#[inline(always)]
pub(super) fn slots<B: Body>(words: &[u64]) -> u32 {
    if B::PLAN.split.is_some() { words[words.len() - 1] as u32 } else { 0 }
}

/// The blocks that share each tile of a grid without segments.
#[inline(always)]
pub(super) fn parts<B: Body>(grid: &Grid<'_, B>, words: &[u64]) -> u32 {
    let Some(split) = B::PLAN.split else { return 1 };
    lowering::parts(grid.tiles(B::GRID), slots::<B>(words), (words[split.axis] as u32).div_ceil(split.tile))
}

/// An item's place without its tiles, and its tile's number, in a grid without segments.
#[inline(always)]
pub(super) fn dense(item: u32, parts: u32) -> (Place, u32) {
    let (tile, number) = (item / parts.max(1), item % parts.max(1));
    (Place { part: Part { number, count: parts, slot: item - number }, ..Place::default() }, tile)
}

/// Runs this block's items, for a lowering whose blocks have no roles: one item, or with segments, every so many.
/// `locate` fills in where a tile of a grid lies, given its number.
///
/// # Safety
/// The words must have passed the launcher's checks, and the launch must have the geometry of `B`'s plan.
#[inline(always)]
pub(super) unsafe fn run<B: Body>(words: &[u64], locate: impl Fn(&Grid<'_, B>, u32, &mut Place)) {
    if const { B::SEGMENTS.is_none() } {
        let grid = Grid::new(words, 0);
        let (mut place, tile) = dense(ptx::block(), parts(&grid, words));
        locate(&grid, tile, &mut place);
        // SAFETY: the caller's promise; block numbers are distinct.
        return unsafe { B::run(&Block::new(0), words, place) };
    }
    // SAFETY: the caller's promise. Every warp finds the same places for itself.
    let (mut scheduler, mut item) = (unsafe { SegmentScheduler::<B>::new(words, slots::<B>(words)) }, ptx::block());
    while let Some((mut place, tile)) = scheduler.find(item) {
        locate(&Grid::new(words, place.tiled.length), tile, &mut place);
        // SAFETY: the caller's promise; blocks take different items.
        unsafe { B::run(&Block::new(0), words, place) };
        // The next item fills shared memory afresh.
        ptx::memory::await_copies();
        layout::synchronize(B::PLAN);
        item += ptx::blocks();
    }
    Block::new(0).await_inputs::<B>();
}
