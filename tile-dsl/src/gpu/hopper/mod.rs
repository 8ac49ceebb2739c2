//! Tensor-core kernels on Hopper.
//!
//! The body is compiled twice. In the copying role one thread runs ahead, and each product starts TMA copies into a
//! ring of stages. In the computing role whole warpgroups wait for those stages and issue wgmma. Blocks are
//! persistent, so the copies for the next tile overlap this one's epilogue.

mod accumulator;
mod chain;
mod left;
mod operand;
mod outbox;
mod product;
mod ring;
mod walk;

use super::layout::swizzle;
use super::{Block, ptx};
use crate::Parameter;
use crate::lowering::Body;
use core::cell::Cell;

pub(crate) use chain::multiply_chain;
pub(super) use outbox::post;
pub(crate) use product::{multiply_tile, multiply_views};

/// A thread's view of the copy engine's work.
pub(super) struct Engine {
    /// The address of the entry's tensor maps.
    maps: u64,
    /// This thread's warp, known to ptxas to be the same in all its lanes.
    warp: u32,
    ring: ring::Ring,
    /// The next of the warp's outgoing buffers.
    outbox: Cell<u32>,
}

impl Engine {
    #[inline(always)]
    pub(super) fn new(maps: u64) -> Self {
        let warp = if maps == 0 { 0 } else { ptx::sync::uniform(ptx::thread() / 32) };
        Self { maps, warp, ring: ring::Ring::default(), outbox: Cell::new(0) }
    }

    /// A barrier for this thread's warpgroup.
    #[inline(always)]
    fn await_warpgroup(&self) {
        ptx::sync::barrier(2 + self.warp / 4, 128);
    }

    #[inline(always)]
    fn map(&self, map: u32) -> u64 {
        self.maps + 128 * u64::from(map)
    }
}

/// A box's corner in parameter `P`'s tensor map.
#[inline(always)]
fn corner<P: Parameter, R, C>(view: &crate::View<'_, P, R, C>, row: u32, column: u32) -> [u32; 5] {
    let [a, b, c] = view.outer;
    [view.columns.start + column, view.rows.start + row, a, b, c]
}

/// Runs this block's share of the grid. The last warpgroup copies, and the others compute.
///
/// # Safety
/// The words and the tensor maps must have passed the launcher's checks, and the launch must have the plan's geometry.
#[inline(always)]
pub unsafe fn run_persistent<Copies: Body, Computes: Body>(_: Copies, _: Computes, maps: u64, words: &[u64]) {
    // SAFETY: the maps are a parameter of the entry.
    unsafe { core::hint::assert_unchecked(maps != 0) };
    let (pipeline, computing, block) = (Computes::PLAN.pipeline, Computes::PLAN.threads(), Block::new(maps));
    ptx::sync::admit_next_launch();
    if ptx::thread() == computing {
        for map in 0..pipeline.maps {
            // SAFETY: the entry has this many maps.
            unsafe { ptx::tma::prefetch_map(block.engine.map(map)) };
        }
        ring::prepare(Computes::PLAN);
    }
    if pipeline.cluster > 1 {
        ptx::sync::cluster_barrier()
    } else {
        ptx::sync::barrier(0, computing + 128)
    }

    if block.engine.warp >= computing / 32 {
        if let Some((registers, _)) = pipeline.registers {
            ptx::wgmma::set_registers(registers, false);
        }
        if ptx::thread() == computing {
            // SAFETY: the caller's promise.
            unsafe { walk::run::<Copies>(&block, words) };
            block.engine.ring.drain(Copies::PLAN);
        }
    } else {
        if let Some((_, registers)) = pipeline.registers {
            ptx::wgmma::set_registers(registers, true);
        }
        chain::Turns::of(&block.engine, Computes::PLAN).start();
        // SAFETY: the caller's promise.
        unsafe { walk::run::<Computes>(&block, words) };
        ptx::tma::await_stores(0);
    }
}
