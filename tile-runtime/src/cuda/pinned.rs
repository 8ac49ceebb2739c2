//! Page-locked host memory, through which a copy joins the stream and makes nobody wait.

use std::{collections::VecDeque, ptr};

use parking_lot::Mutex;

use super::{
    driver::call,
    stream::{Event, Stream},
};
use crate::Result;

/// The longest write that is worth a block. The driver cuts up a longer one itself, and waits.
pub const LONGEST_WRITE: usize = 4 << 20;
const SMALLEST_BLOCK: usize = 16 << 10;
/// With this many blocks of a size in flight, the host is so far ahead that it may as well wait for the oldest.
const MOST_IN_FLIGHT: usize = 16;

/// A device's spare blocks, in the order of their last copies. The context must be current for all that follows.
#[derive(Default)]
pub struct Pool(Mutex<VecDeque<Block>>);

impl Pool {
    /// A block of at least so many bytes, which no copy uses.
    pub fn take(&self, bytes: usize) -> Result<Block> {
        let bytes = bytes.next_power_of_two().max(SMALLEST_BLOCK);
        let mut blocks = self.0.lock();
        let count = blocks.iter().filter(|block| block.bytes == bytes).count();
        let oldest = blocks.iter().position(|block| block.bytes == bytes);
        let spare = oldest.filter(|&oldest| count >= MOST_IN_FLIGHT || blocks[oldest].copied.has_passed());
        let spare = spare.and_then(|oldest| blocks.remove(oldest));
        drop(blocks);
        match spare {
            Some(block) => block.wait().map(|()| block),
            None => Block::allocate(bytes),
        }
    }

    pub fn give_back(&self, block: Block) {
        self.0.lock().push_back(block);
    }
}

pub struct Block {
    pub start: *mut u8,
    bytes: usize,
    copied: Event,
}

// SAFETY: the block owns its bytes, and the driver's handles may be used from any thread.
unsafe impl Send for Block {}

impl Block {
    fn allocate(bytes: usize) -> Result<Self> {
        let (copied, mut start) = (Event::untimed()?, ptr::null_mut());
        // SAFETY: the call only writes `start`.
        unsafe { call!(cuMemAllocHost_v2(&mut start, bytes))? };
        Ok(Self { start: start.cast(), bytes, copied })
    }

    /// Notes that the work now on `stream` uses the block.
    pub fn lend(&self, stream: &Stream) -> Result<()> {
        self.copied.record(stream)
    }

    /// Waits for the work that it was lent to, and for none after that.
    pub fn wait(&self) -> Result<()> {
        self.copied.wait()
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: the memory is ours, and no copy uses it after the wait, which fails only once a fault has ended all.
        let _ = self.wait().and(unsafe { call!(cuMemFreeHost(self.start.cast())) });
    }
}
