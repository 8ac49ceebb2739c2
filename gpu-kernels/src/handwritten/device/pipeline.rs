//! A pipeline of buffers in shared memory, which one thread fills through the copy engine and two warpgroups drain.

use super::ptx;

/// One thread's place in the pipeline.
pub struct Pipeline {
    buffers: u32,
    barriers: u32,
    slots: u32,
    slot_bytes: u32,
    next: u32,
    parity: u32,
}

#[derive(Clone, Copy)]
pub struct Slot {
    pub buffer: u32,
    /// Counts the bytes that arrive. The barrier after it counts releases.
    pub full: u32,
}

impl Pipeline {
    /// Takes 16 bytes of `barriers` for each slot. The block must synchronise before using the pipeline.
    #[inline(always)]
    pub unsafe fn new(buffers: u32, barriers: u32, slots: u32, slot_bytes: u32) -> Self {
        if ptx::thread() < slots {
            ptx::mbarrier_init(barriers + 16 * ptx::thread(), 1);
            ptx::mbarrier_init(barriers + 16 * ptx::thread() + 8, 2);
            ptx::fence_async_proxy();
        }
        Self { buffers, barriers, slots, slot_bytes, next: 0, parity: 0 }
    }

    /// Waits until the next slot is free. The caller must then copy a whole slot's bytes into it.
    #[inline(always)]
    pub unsafe fn reserve(&mut self) -> Slot {
        let (slot, parity) = self.advance();
        ptx::mbarrier_wait(slot.full + 8, parity ^ 1);
        ptx::mbarrier_expect(slot.full, self.slot_bytes);
        slot
    }

    /// Waits until the next slot is full.
    #[inline(always)]
    pub unsafe fn acquire(&mut self) -> Slot {
        let (slot, parity) = self.advance();
        ptx::mbarrier_wait(slot.full, parity);
        slot
    }

    /// If `done`, gives up a slot whose products this warpgroup has waited for.
    #[inline(always)]
    pub unsafe fn release(&self, slot: Slot, done: bool) {
        ptx::mbarrier_arrive(slot.full + 8, done & ptx::thread().is_multiple_of(128));
    }

    #[inline(always)]
    fn advance(&mut self) -> (Slot, u32) {
        let slot = Slot { buffer: self.buffers + self.next * self.slot_bytes, full: self.barriers + 16 * self.next };
        let parity = self.parity;
        (self.next, self.parity) = if self.next + 1 == self.slots { (0, parity ^ 1) } else { (self.next + 1, parity) };
        (slot, parity)
    }
}
