//! The memory in which the blocks of a split loop leave their results.
//!
//! One serves all of a device's launches, since each uses it only once those before have ended, and leaves its counters
//! at zero.

use parking_lot::Mutex;
use tile_dsl::lowering::WORKSPACE_COUNTER_BYTES;

use super::{
    Gpu,
    memory::{InStream, Region},
};
use crate::Result;

/// The largest is last. Graphs may hold the addresses of the others, which together are smaller.
#[derive(Default)]
pub struct Workspace(Mutex<Vec<Region>>);

impl Workspace {
    /// The size of one with so many slots.
    pub fn bytes(slots: u32, slot_bytes: u32) -> usize {
        assert!(slots <= WORKSPACE_COUNTER_BYTES / 4, "no device runs this many blocks at once");
        WORKSPACE_COUNTER_BYTES as usize + slots as usize * slot_bytes as usize
    }

    /// One for a launch that may run beside the device's others.
    pub fn alone(gpu: &Gpu, bytes: usize) -> Result<InStream> {
        InStream::allocate(&mut *gpu.queue()?, bytes, WORKSPACE_COUNTER_BYTES as usize)
    }

    /// The address of so much room, which lasts as long as `gpu`. The context must be current.
    pub fn address(&self, gpu: &Gpu, bytes: usize) -> Result<u64> {
        let mut regions = self.0.lock();
        if let Some(region) = regions.last().filter(|region| region.bytes >= bytes) {
            return Ok(region.address);
        }
        let region = Region::allocate(bytes.next_power_of_two())?;
        region.clear(&mut *gpu.queue()?)?;
        Ok(regions.push_mut(region).address)
    }
}
