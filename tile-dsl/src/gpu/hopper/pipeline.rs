//! Who may use which buffer of shared memory. Each has a `full` barrier that its copies complete, and an `empty` one at
//! which the consumers arrive. They and the producer make the same calls in the same order, so they agree on phases.

use crate::lowering::{BARRIER_PAIR_BYTES, MAX_RESIDENTS, Plan};
use crate::target::ptx::{self, sync::Mbarrier, wgmma};
use core::cell::Cell;

/// The stages come first among the barriers, then the resident operands' slots. Most slots have two halves, so
/// that the next tile's operand can arrive while this tile's is in use.
#[inline(always)]
fn barriers(plan: Plan, buffer: u32) -> (Mbarrier, Mbarrier) {
    let address = ptx::shared() + plan.pipeline.barriers + BARRIER_PAIR_BYTES * buffer;
    // SAFETY: the plan keeps a pair here for each buffer.
    unsafe { (Mbarrier::at(address), Mbarrier::at(address + 8)) }
}

/// Sets up the barriers. One thread calls it, before a barrier for the whole cluster.
#[inline(always)]
pub(super) fn prepare(plan: Plan) {
    let pipeline = plan.pipeline;
    for buffer in 0..pipeline.buffers() {
        let (full, empty) = barriers(plan, buffer);
        full.init(1);
        empty.init(plan.layout.threads() / 128 * if buffer < pipeline.stages { pipeline.cluster } else { 1 });
    }
    Mbarrier::publish();
}

#[derive(Default)]
pub(super) struct PipelineState {
    stage: Cell<u32>,
    phase: Cell<u32>,
    /// Whether the launch overlaps the one before, and no stage has been acquired yet.
    pub(super) may_preload: Cell<bool>,
    /// A bit for each resident slot: whether this tile has taken it, the half whose turn it is, and its phase.
    taken: Cell<u32>,
    halves: Cell<u32>,
    slot_phases: Cell<u32>,
    /// Which tile of its tensor each held operand has.
    windows: [Cell<[u32; 4]>; MAX_RESIDENTS],
    /// The stage of a product that a chain has left in flight, while the function between its products runs.
    pub(super) in_flight: Cell<Option<u32>>,
}

/// Waits for a buffer. The producer gets the barrier on which its `bytes` of copies must complete.
#[inline(always)]
fn acquire(plan: Plan, buffer: u32, phase: u32, bytes: u32) -> Mbarrier {
    let (full, empty) = barriers(plan, buffer);
    if plan.is_producer() {
        empty.wait(phase ^ 1);
        full.expect(bytes);
    } else {
        full.wait(phase);
    }
    full
}

/// Says, if `wanted`, that this warpgroup has done with a stage. Every producer of a cluster writes it, so each is
/// told.
#[inline(always)]
pub(super) fn release(plan: Plan, stage: u32, wanted: bool) {
    let (empty, member, cluster) = (barriers(plan, stage).1, ptx::thread() % 128, plan.pipeline.cluster);
    if cluster > 1 {
        empty.arrive_in(member / 32 % cluster, wanted & member.is_multiple_of(32) & (member / 32 < cluster));
    } else {
        empty.arrive(wanted & (member == 0));
    }
}

/// A stage's address, and the barrier on which its copies complete.
#[inline(always)]
pub(super) fn stage(plan: Plan, stage: u32) -> (u32, Mbarrier) {
    (ptx::shared() + stage * plan.pipeline.stage_bytes, barriers(plan, stage).0)
}

impl PipelineState {
    /// The current stage's address.
    #[inline(always)]
    pub(super) fn address(&self, plan: Plan) -> u32 {
        stage(plan, self.stage.get()).0
    }

    #[inline(always)]
    pub(super) fn acquire(&self, plan: Plan, bytes: u32) -> Mbarrier {
        self.may_preload.set(false);
        acquire(plan, self.stage.get(), self.phase.get(), bytes)
    }

    /// Moves on to the next stage, and returns the one that it leaves.
    #[inline(always)]
    pub(super) fn advance(&self, plan: Plan) -> u32 {
        let wraps = self.stage.get() + 1 == plan.pipeline.stages;
        self.phase.set(self.phase.get() ^ u32::from(wraps));
        self.stage.replace(if wraps { 0 } else { self.stage.get() + 1 })
    }

    /// Ends a product that a chain has left in flight, and frees its stage. Any other product starts with this, since
    /// the producer may need that stage to feed it.
    #[inline(always)]
    pub(super) fn retire(&self, plan: Plan) {
        if let Some(stage) = self.in_flight.take() {
            wgmma::finish();
            release(plan, stage, true);
        }
    }

    /// The half of a resident slot that this tile uses.
    #[inline(always)]
    pub(super) fn half(&self, slot: u32) -> u32 {
        self.halves.get() >> slot & 1
    }

    /// Acquires a resident slot, unless this tile already has.
    #[inline(always)]
    pub(super) fn take(&self, plan: Plan, slot: u32, bytes: u32) -> Option<Mbarrier> {
        if self.taken.get() >> slot & 1 == 1 {
            return None;
        }
        self.taken.set(self.taken.get() | 1 << slot);
        Some(acquire(
            plan,
            plan.pipeline.stages + 2 * slot + self.half(slot),
            self.slot_phases.get() >> slot & 1,
            bytes,
        ))
    }

    /// Frees a held operand's slot, unless it has this tile of the tensor. No product of it may be under way.
    #[inline(always)]
    pub(super) fn turn_to(&self, plan: Plan, slot: u32, window: [u32; 4]) {
        let [a, b, c, d] = self.windows[slot as usize].replace(window);
        let differs = (a != window[0]) | (b != window[1]) | (c != window[2]) | (d != window[3]);
        self.free(plan, slot, differs);
    }

    /// Frees the resident slots that this tile took.
    #[inline(always)]
    pub(super) fn end_tile(&self, plan: Plan) {
        for slot in 0..plan.pipeline.residents {
            self.free(plan, slot, true);
        }
    }

    #[inline(always)]
    fn free(&self, plan: Plan, slot: u32, wanted: bool) {
        let (freed, single) = (self.taken.get() & u32::from(wanted) << slot, plan.pipeline.single);
        if !plan.is_producer() {
            let empty = barriers(plan, plan.pipeline.stages + 2 * slot + self.half(slot)).1;
            empty.arrive((freed != 0) & ptx::thread().is_multiple_of(128));
        }
        self.taken.set(self.taken.get() ^ freed);
        self.slot_phases.set(self.slot_phases.get() ^ (freed & (self.halves.get() | single)));
        self.halves.set(self.halves.get() ^ (freed & !single));
    }

    /// Keeps the block, and so its barriers, alive until the rest of its cluster has made its last arrivals at them.
    #[inline(always)]
    pub(super) fn drain(&self, plan: Plan) {
        if plan.pipeline.cluster > 1 {
            for _ in 0..plan.pipeline.stages {
                barriers(plan, self.stage.get()).1.wait(self.phase.get() ^ 1);
                self.advance(plan);
            }
        }
    }
}
