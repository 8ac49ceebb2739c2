//! Tensor-core kernels on Hopper.
//!
//! The body is compiled twice. The producer, one thread, runs ahead, and each product starts TMA copies into the next
//! stage of a pipeline. The consumers, whole warpgroups, wait for those stages and issue wgmma. Blocks are persistent,
//! so the copies for the next tile overlap this one's epilogue.

mod accumulator;
mod atomic_product;
mod chain;
mod dual;
mod epilogue;
mod left;
mod operand;
mod pipeline;
mod product;
mod queue;
mod scheduler;
mod vector;

use super::layout::swizzle;
use super::{Block, ptx};
use crate::Parameter;
use crate::lowering::{Body, Indexing, Lowering, Plan};
use core::cell::Cell;

pub(super) use atomic_product::add_product;
pub(crate) use chain::{multiply_chain, overlaps_chain};
pub(super) use dual::{Dual, multiply_dual};
pub(super) use epilogue::store;
pub(crate) use product::{multiply_views, multiply_words};
pub(super) use vector::fetch_ahead;

/// What a thread knows of the copies and the products under way.
pub(super) struct State {
    /// The address of the entry's tensor maps.
    maps: u64,
    /// This thread's warp, known to ptxas to be the same in all its lanes.
    warp: u32,
    pipeline: pipeline::PipelineState,
    /// The warp's next box for an output.
    epilogue_stage: Cell<u32>,
    /// How far the buffer that a tile went to last lies from the first.
    buffer: Cell<u32>,
}

impl State {
    #[inline(always)]
    pub(super) fn new(maps: u64) -> Self {
        let warp = if maps == 0 { 0 } else { ptx::sync::uniform(ptx::thread() / 32) };
        Self {
            maps,
            warp,
            pipeline: pipeline::PipelineState::default(),
            epilogue_stage: Cell::new(0),
            buffer: Cell::new(0),
        }
    }

    /// Moves on to the other buffer for a tile, and gives its address.
    #[inline(always)]
    pub(super) fn next_buffer(&self, plan: Plan) -> u32 {
        self.buffer.set(plan.buffer.bytes - self.buffer.get());
        self.buffer(plan)
    }

    #[inline(always)]
    fn buffer(&self, plan: Plan) -> u32 {
        ptx::shared() + plan.buffer.offset + self.buffer.get()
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
    let ([a, b, c], column, first) = (view.outer, view.columns.start + column, view.rows.base + view.rows.start);
    match P::INDEXING {
        Indexing::Linear => [column, first + row, a, b, c],
        Indexing::Grouped => [column, 0, first + row / view.remap.length.max(1), a, b],
        Indexing::Paged { size } => [column, view.slot(view.rows, row, size), a, b, c],
    }
}

/// Runs this block's share of the grid. The last warpgroup holds the producer, and with segments a scheduling warp.
///
/// # Safety
/// The words and the tensor maps must have passed the launcher's checks, and the launch must have the plan's geometry.
#[inline(always)]
pub unsafe fn run_wgmma<Producer: Body, Consumer: Body>(_: Producer, _: Consumer, maps: u64, words: &[u64]) {
    const { assert!(matches!(Consumer::PLAN.lowering, Lowering::Wgmma) && Producer::PLAN.is_producer()) };
    // SAFETY: the maps are a parameter of the entry.
    unsafe { core::hint::assert_unchecked(maps != 0) };
    let (pipeline, consumers, block) = (Consumer::PLAN.pipeline, Consumer::PLAN.layout.threads(), Block::new(maps));
    if pipeline.preloads {
        let word = words.len() - Consumer::PLAN.last_words() + usize::from(pipeline.balanced.is_some());
        block.hopper.pipeline.may_preload.set(words[word] != 0);
    }
    ptx::sync::admit_next_launch();
    if ptx::thread() == consumers {
        for map in 0..pipeline.maps {
            // SAFETY: the entry has this many maps.
            unsafe { ptx::tma::prefetch_map(block.hopper.map(map)) };
        }
        if const { Consumer::SEGMENTS.is_some() } {
            queue::prepare(Consumer::PLAN);
        }
        pipeline::prepare(Consumer::PLAN);
    }
    if pipeline.cluster > 1 {
        ptx::sync::cluster_barrier();
    } else {
        ptx::sync::barrier(0, consumers + 128);
    }

    if block.hopper.warp >= consumers / 32 {
        if let Some((registers, _)) = pipeline.registers {
            ptx::wgmma::set_registers(registers, false);
        }
        if const { Producer::SEGMENTS.is_some() } && block.hopper.warp == consumers / 32 + 1 {
            // SAFETY: the caller's promise.
            unsafe { scheduler::fill_queue::<Producer>(words) };
        } else if ptx::thread() == consumers {
            // SAFETY: the caller's promise.
            unsafe { scheduler::run::<Producer>(&block, words) };
            block.hopper.pipeline.drain(Producer::PLAN);
        }
    } else {
        if let Some((_, registers)) = pipeline.registers {
            ptx::wgmma::set_registers(registers, true);
        }
        chain::PingPong::of(&block.hopper, Consumer::PLAN).start();
        // SAFETY: the caller's promise.
        unsafe { scheduler::run::<Consumer>(&block, words) };
        ptx::tma::await_stores(0);
    }
}
