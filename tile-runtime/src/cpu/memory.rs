//! Tensors' memory on the CPU.

use std::{
    alloc::{self, Layout},
    ptr::{self, NonNull},
    sync::Arc,
};

use super::Cpu;
use crate::{Error, Result, backend::Memory, tensor::Rows};

const CACHE_LINE: usize = 64;

pub struct Allocation {
    cpu: Arc<Cpu>,
    base: NonNull<u8>,
    layout: Layout,
}

// SAFETY: the bytes are plain data, and are touched only by the holder of the device's turn.
unsafe impl Send for Allocation {}
// SAFETY: as for `Send`.
unsafe impl Sync for Allocation {}

impl Allocation {
    pub fn zeros(cpu: Arc<Cpu>, bytes: usize) -> Result<Self> {
        let refused = || Error::OutOfMemory { memory: "host", bytes };
        // Asked for a large alignment, the allocator clears every page itself. Otherwise it uses `calloc`, whose large
        // blocks cost nothing until touched. So this takes a spare cache line, and aligns within it.
        let layout = Layout::array::<u8>(bytes.saturating_add(CACHE_LINE)).map_err(|_| refused())?;
        // SAFETY: the size is not zero.
        let base = NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).ok_or_else(refused)?;
        Ok(Self { cpu, base, layout })
    }

    fn start(&self) -> *mut u8 {
        self.base.as_ptr().map_addr(|address| address.next_multiple_of(CACHE_LINE))
    }
}

impl Memory for Allocation {
    fn address(&self) -> u64 {
        self.start().expose_provenance() as u64
    }

    unsafe fn read(&self, rows: &Rows, host: *mut u8) -> Result<()> {
        let _turn = self.cpu.turn.lock();
        for (offset, packed) in rows.rows() {
            // SAFETY: the caller vouches for both ranges, and no reference into an allocation is ever handed out.
            unsafe { ptr::copy_nonoverlapping(self.start().add(offset), host.add(packed), rows.width) };
        }
        Ok(())
    }

    unsafe fn write(&self, rows: &Rows, host: *const u8) -> Result<()> {
        let _turn = self.cpu.turn.lock();
        for (offset, packed) in rows.rows() {
            // SAFETY: as in `read`.
            unsafe { ptr::copy_nonoverlapping(host.add(packed), self.start().add(offset), rows.width) };
        }
        Ok(())
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: `zeros` allocated it with this layout.
        unsafe { alloc::dealloc(self.base.as_ptr(), self.layout) };
    }
}
