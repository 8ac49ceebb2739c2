//! The queue in shared memory through which a kernel with segments learns its tiles. One warp goes through the counts
//! and fills it, which keeps that search off the paths, and out of the registers, of the producer and the consumers.

use crate::lowering::{BARRIER_PAIR_BYTES, Body, MAX_AXES, Place, Plan, QUEUE_DEPTH, QUEUE_ENTRY_WORDS};
use crate::target::ptx::{self, memory, sync::Mbarrier};

/// One end of the queue.
#[derive(Default)]
pub(super) struct Queue {
    /// The entries that have passed this end.
    passed: u32,
}

/// An entry's barriers: full, then empty.
#[inline(always)]
fn barriers(plan: Plan, entry: u32) -> (Mbarrier, Mbarrier) {
    let address =
        ptx::shared() + plan.pipeline.queue + 4 * QUEUE_ENTRY_WORDS * QUEUE_DEPTH + BARRIER_PAIR_BYTES * entry;
    // SAFETY: the plan keeps a pair here for each entry.
    unsafe { (Mbarrier::at(address), Mbarrier::at(address + 8)) }
}

/// Sets up the barriers. The producer and each consuming warp empty an entry.
#[inline(always)]
pub(super) fn prepare(plan: Plan) {
    for entry in 0..QUEUE_DEPTH {
        let (full, empty) = barriers(plan, entry);
        full.init(1);
        empty.init(1 + plan.layout.threads() / 32);
    }
}

/// Calls `visit` with each word of a place that the kernel uses, and its place in an entry. The first there is spare.
#[inline(always)]
fn each_word<B: Body>(place: &mut Place, mut visit: impl FnMut(u32, &mut u32)) {
    const { assert!(8 + MAX_AXES as u32 <= QUEUE_ENTRY_WORDS) };
    let Some(segments) = B::SEGMENTS else { return };
    if segments.tiled.is_some() {
        visit(1, &mut place.tiled.start);
        visit(2, &mut place.tiled.length);
    }
    if segments.looped.is_some() {
        visit(3, &mut place.looped.start);
        visit(4, &mut place.looped.length);
    }
    if B::PLAN.split.is_some() {
        visit(5, &mut place.part.number);
        visit(6, &mut place.part.count);
        visit(7, &mut place.part.slot);
    }
    visit(8 + segments.number as u32, &mut place.tiles[segments.number]);
    for &(axis, _) in B::GRID {
        visit(8 + axis as u32, &mut place.tiles[axis]);
    }
}

impl Queue {
    /// The next entry: its address, its barriers, and the parity of its use.
    #[inline(always)]
    fn advance(&mut self, plan: Plan) -> (u32, (Mbarrier, Mbarrier), u32) {
        let (entry, parity) = (self.passed % QUEUE_DEPTH, self.passed / QUEUE_DEPTH % 2);
        self.passed += 1;
        (ptx::shared() + plan.pipeline.queue + 4 * QUEUE_ENTRY_WORDS * entry, barriers(plan, entry), parity)
    }

    /// Adds a place, or `None` after the last. The whole warp calls it.
    #[inline(always)]
    pub(super) fn push<B: Body>(&mut self, place: Option<Place>) {
        let ((address, (full, empty), parity), elected) = (self.advance(B::PLAN), ptx::thread().is_multiple_of(32));
        empty.wait(parity ^ 1);
        // A lane that fell a whole lap behind would mistake the barrier's phase.
        ptx::sync::warp_barrier();
        // SAFETY: within the entry, which nobody reads until it is full.
        let write = |index: u32, word: u32| unsafe { memory::store_shared(address + 4 * index, 4, [word; 4], elected) };
        write(0, place.is_some().into());
        if let Some(mut place) = place {
            each_word::<B>(&mut place, |index, word| write(index, *word));
        }
        full.arrive(elected);
    }

    /// Waits for the next place. The producer calls it alone, and consumers by whole warps.
    #[inline(always)]
    pub(super) fn pop<B: Body>(&mut self) -> Option<Place> {
        let (address, (full, empty), parity) = self.advance(B::PLAN);
        full.wait(parity);
        let read = |index: u32| {
            // SAFETY: within the entry, which is full.
            let word = unsafe { memory::load_shared(address + 4 * index, 4)[0] };
            if const { B::PLAN.is_producer() } { word } else { ptx::sync::uniform(word) }
        };
        let (is_some, mut place) = (read(0) != 0, Place::default());
        each_word::<B>(&mut place, |index, word| *word = read(index));
        empty.arrive(ptx::thread().is_multiple_of(32));
        is_some.then_some(place)
    }
}
