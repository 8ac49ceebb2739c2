//! Tensors' memory on the CPU.

use std::{
    alloc::{self, Layout},
    ptr::{self, NonNull},
    sync::Arc,
};

use super::Cpu;
use crate::{
    Error, Result,
    backend::{Memory, Transfer},
    tensor::Rows,
};

const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;

pub struct Allocation {
    cpu: Arc<Cpu>,
    start: *mut u8,
    /// What to free; `None` if the memory is borrowed.
    block: Option<(NonNull<u8>, Layout)>,
}

// SAFETY: the bytes are plain data, and are touched only by the holder of the device's turn.
unsafe impl Send for Allocation {}
// SAFETY: as for `Send`.
unsafe impl Sync for Allocation {}

impl Allocation {
    pub fn zeros(cpu: Arc<Cpu>, bytes: usize) -> Result<Self> {
        let refused = || Error::OutOfMemory { memory: "host", bytes };
        // Asked for a large alignment, the allocator clears every page itself. Otherwise it uses `calloc`, whose large
        // blocks cost nothing until touched. So this takes spare bytes, and aligns within them.
        let alignment = if bytes >= HUGE_PAGE { HUGE_PAGE } else { CACHE_LINE };
        let layout = Layout::array::<u8>(bytes.saturating_add(alignment)).map_err(|_| refused())?;
        // SAFETY: the size is not zero.
        let base = NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).ok_or_else(refused)?;
        let start = base.as_ptr().map_addr(|address| address.next_multiple_of(alignment));
        if bytes >= HUGE_PAGE {
            // Streaming weights through small pages is bound by address translation. A refusal only costs speed.
            // SAFETY: the range is within the block, and the advice changes none of its bytes.
            unsafe { libc::madvise(start.cast(), bytes - bytes % HUGE_PAGE, libc::MADV_HUGEPAGE) };
        }
        Ok(Self { cpu, start, block: Some((base, layout)) })
    }

    pub fn borrowed(cpu: Arc<Cpu>, address: u64) -> Self {
        Self { cpu, start: ptr::with_exposed_provenance_mut(address as usize), block: None }
    }
}

impl Memory for Allocation {
    fn address(&self) -> u64 {
        self.start.expose_provenance() as u64
    }

    unsafe fn read(&self, rows: &Rows, host: *mut u8) -> Result<()> {
        let _turn = self.cpu.turn.lock();
        for (offset, packed) in rows.rows() {
            // SAFETY: the caller vouches for both ranges, and no reference into an allocation is ever handed out.
            unsafe { ptr::copy_nonoverlapping(self.start.wrapping_add(offset), host.add(packed), rows.width) };
        }
        Ok(())
    }

    unsafe fn read_later(&self, rows: &Rows) -> Result<Box<dyn Transfer>> {
        let mut bytes = vec![0; rows.bytes()];
        // SAFETY: the caller vouches for the rows, and `bytes` has room for them.
        unsafe { self.read(rows, bytes.as_mut_ptr())? };
        Ok(Box::new(bytes))
    }

    unsafe fn write(&self, rows: &Rows, host: *const u8) -> Result<()> {
        let _turn = self.cpu.turn.lock();
        for (offset, packed) in rows.rows() {
            // SAFETY: as in `read`.
            unsafe { ptr::copy_nonoverlapping(host.add(packed), self.start.wrapping_add(offset), rows.width) };
        }
        Ok(())
    }
}

impl Transfer for Vec<u8> {
    unsafe fn finish(&self, host: *mut u8) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { host.copy_from_nonoverlapping(self.as_ptr(), self.len()) };
        Ok(())
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some((base, layout)) = self.block {
            // SAFETY: `zeros` allocated it with this layout.
            unsafe { alloc::dealloc(base.as_ptr(), layout) };
        }
    }
}
