//! The order in which persistent blocks take the grid's tiles.

use crate::lowering::{Body, Order, Place, unravel};
use crate::target::{Block, ptx};

/// Rows of tiles in a band. The tiles in flight then cover about as many rows as columns.
const BAND: u32 = 16;

/// Runs the body on each of this block's tiles. A cluster takes one turn together, on adjacent rows.
///
/// # Safety
/// As for `run_persistent`. The grid's axes start with the rows, or if banded, with the columns and then the rows.
#[inline(always)]
pub(super) unsafe fn run<B: Body>(block: &Block, words: &[u64]) {
    let (order, cluster) = (B::PLAN.pipeline.order, B::PLAN.pipeline.cluster);
    let count = |&(axis, tile): &(usize, u32)| (words[axis] as u32).div_ceil(tile);
    let (plane, outer) = B::GRID.split_at(if order == Order::Banded { 2 } else { 1 });
    let rows = count(&plane[plane.len() - 1]).div_ceil(cluster).max(1);
    let columns = if order == Order::Banded { count(&plane[0]).max(1) } else { 1 };
    let turns = outer.iter().map(count).product::<u32>() * rows * columns;

    let clusters = ptx::blocks() / cluster;
    let paired = order == Order::Folded && turns > clusters;
    let mut turn = (ptx::block() / cluster) << u32::from(paired);
    while turn < turns {
        let (within, beyond) =
            if outer.is_empty() { (turn, 0) } else { (turn % (rows * columns), turn / (rows * columns)) };
        let mut place = Place::default();
        let row = match order {
            Order::Plain => within,
            Order::Folded if within.is_multiple_of(2) => rows - 1 - within / 2,
            Order::Folded => within / 2,
            Order::Banded => {
                let band = within / (BAND / cluster) / columns * (BAND / cluster);
                let (height, rest) = (rows.saturating_sub(band).clamp(1, BAND / cluster), within - band * columns);
                place[plane[0].0] = rest / height;
                band + rest % height
            }
        };
        place[plane[plane.len() - 1].0] = row * cluster + ptx::block() % cluster;
        unravel(beyond, outer, words, &mut place);
        // SAFETY: the caller's promise; turns map one to one onto tiles.
        unsafe { B::run(block, words, place) };
        block.engine.ring.end_tile(B::PLAN);
        turn += match paired {
            true if turn.is_multiple_of(2) => 1,
            true => 2 * clusters - 1,
            false => clusters,
        };
    }
    block.await_inputs::<B>();
}
