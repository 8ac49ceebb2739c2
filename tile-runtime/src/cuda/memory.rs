//! Tensors' memory on the GPU.

use std::{ffi::c_int, ptr, sync::Arc};

use cust::sys::{self, CUDA_MEMCPY2D, CUmemorytype::*};

use super::{
    Gpu,
    driver::call,
    pinned::{Block, LONGEST_WRITE},
    queue::Queue,
};
use crate::{
    Error, Result,
    backend::{Backend, Memory, Transfer},
    tensor::Rows,
};

/// The longest pitch that a two-dimensional copy takes.
const MAX_PITCH: usize = i32::MAX as usize;

/// Device memory. Its owner makes the context current, and lets the stream drain, before dropping it.
pub struct Region {
    pub address: u64,
    pub bytes: usize,
}

impl Region {
    /// The context must be current.
    pub fn allocate(bytes: usize) -> Result<Self> {
        // SAFETY: the call only writes the address.
        allocated(bytes, |address| unsafe { call!(cuMemAlloc_v2(address, bytes)) })
            .map(|address| Self { address, bytes })
    }

    pub fn clear(&self, queue: &mut Queue) -> Result<()> {
        // SAFETY: the range is this region.
        unsafe { call!(cuMemsetD8Async(self.address, 0, self.bytes, queue.interrupt().handle())) }
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        // SAFETY: nothing uses it any more. This fails only after a fault, which every later call reports too.
        let _ = unsafe { call!(cuMemFree_v2(self.address)) };
    }
}

/// Device memory that is allocated and freed in a stream's order. So neither waits, and both can be captured. Its owner
/// makes the context current, and keeps the stream alive, until it is dropped.
pub struct InStream {
    pub address: u64,
    stream: sys::CUstream,
}

// SAFETY: the driver's handles may be used from any thread on which their context is current.
unsafe impl Send for InStream {}
// SAFETY: as for `Send`.
unsafe impl Sync for InStream {}

impl InStream {
    /// So many `bytes`, of which the first `zeros` are cleared.
    pub fn allocate(queue: &mut Queue, bytes: usize, zeros: usize) -> Result<Self> {
        let stream = queue.interrupt().handle();
        // SAFETY: the stream is alive, and the call only writes the address.
        let address = allocated(bytes, |address| unsafe { call!(cuMemAllocAsync(address, bytes, stream)) })?;
        let memory = Self { address, stream };
        // SAFETY: the range is within the allocation.
        unsafe { call!(cuMemsetD8Async(address, 0, zeros.min(bytes), stream)) }.map(|()| memory)
    }
}

impl Drop for InStream {
    fn drop(&mut self) {
        // SAFETY: all that uses it is on the stream by now.
        let _ = unsafe { call!(cuMemFreeAsync(self.address, self.stream)) };
    }
}

/// The address that `allocate` writes.
fn allocated(bytes: usize, allocate: impl FnOnce(&mut u64) -> Result<()>) -> Result<u64> {
    const OUT_OF_MEMORY: c_int = sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY as c_int;
    let mut address = 0;
    match allocate(&mut address) {
        Err(Error::Driver { code: OUT_OF_MEMORY, .. }) => Err(Error::OutOfMemory { memory: "GPU", bytes }),
        result => result.map(|()| address),
    }
}

pub struct Allocation {
    address: u64,
    owner: Owner,
    gpu: Arc<Gpu>,
}

/// What frees an allocation as it is dropped.
#[allow(dead_code, reason = "the fields are only dropped")]
enum Owner {
    Device(Region),
    Stream(InStream),
    /// The memory is borrowed.
    Other,
}

impl Allocation {
    pub fn zeros(gpu: Arc<Gpu>, bytes: usize) -> Result<Self> {
        gpu.card.make_current()?;
        let region = Region::allocate(bytes)?;
        region.clear(&mut *gpu.queue()?)?;
        Ok(Self { address: region.address, owner: Owner::Device(region), gpu })
    }

    pub fn in_stream(gpu: Arc<Gpu>, bytes: usize) -> Result<Self> {
        let memory = InStream::allocate(&mut *gpu.queue()?, bytes, bytes)?;
        Ok(Self { address: memory.address, owner: Owner::Stream(memory), gpu })
    }

    pub fn borrowed(gpu: Arc<Gpu>, address: u64) -> Self {
        Self { address, owner: Owner::Other, gpu }
    }

    /// Copies on the stream and waits, even after an error, since the driver may still hold `host`.
    ///
    /// # Safety
    /// As for [`Memory::read`] or [`Memory::write`], by `direction`.
    unsafe fn copy(&self, rows: &Rows, host: *mut u8, direction: Direction) -> Result<()> {
        let mut queue = self.gpu.queue()?;
        // SAFETY: the caller's promise.
        unsafe { self.enqueue(&mut queue, rows, host, direction) }.and(queue.synchronize())
    }

    /// Copies on the stream through `block`, which has room for the rows, and does not wait.
    ///
    /// # Safety
    /// `rows` must lie within the allocation.
    unsafe fn copy_through(&self, rows: &Rows, block: &Block, direction: Direction) -> Result<()> {
        let mut queue = self.gpu.queue()?;
        // SAFETY: the caller's promise, and a block that is lent is neither reused nor freed.
        unsafe { self.enqueue(&mut queue, rows, block.start, direction) }.and(block.lend(queue.interrupt()))
    }

    /// # Safety
    /// As for [`Self::copy`], until the stream has passed the copies.
    unsafe fn enqueue(&self, queue: &mut Queue, rows: &Rows, host: *mut u8, direction: Direction) -> Result<()> {
        let stream = queue.interrupt().handle();
        let locate = |(offset, packed)| (self.address + offset as u64, host.wrapping_add(packed).cast());
        // SAFETY: the caller vouches for both sides of every row.
        unsafe {
            if rows.height > 1 && (rows.width..=MAX_PITCH).contains(&rows.pitch) {
                let mut planes = rows.planes().map(locate);
                planes.try_for_each(|(gpu, host)| call!(cuMemcpy2DAsync_v2(&plane(rows, gpu, host, direction), stream)))
            } else {
                rows.rows().map(locate).try_for_each(|(gpu, host)| match direction {
                    Direction::Read => call!(cuMemcpyDtoHAsync_v2(host, gpu, rows.width, stream)),
                    Direction::Write => call!(cuMemcpyHtoDAsync_v2(gpu, host, rows.width, stream)),
                })
            }
        }
    }
}

#[derive(Clone, Copy)]
enum Direction {
    Read,
    Write,
}

fn plane(rows: &Rows, gpu: u64, host: *mut std::ffi::c_void, direction: Direction) -> CUDA_MEMCPY2D {
    let (on_gpu, on_host) = ((CU_MEMORYTYPE_DEVICE, rows.pitch), (CU_MEMORYTYPE_HOST, rows.width));
    let (source, destination) = match direction {
        Direction::Read => (on_gpu, on_host),
        Direction::Write => (on_host, on_gpu),
    };
    // The driver looks only at the address that goes with each side's memory type.
    CUDA_MEMCPY2D {
        srcXInBytes: 0,
        srcY: 0,
        srcMemoryType: source.0,
        srcHost: host,
        srcDevice: gpu,
        srcArray: ptr::null_mut(),
        srcPitch: source.1,
        dstXInBytes: 0,
        dstY: 0,
        dstMemoryType: destination.0,
        dstHost: host,
        dstDevice: gpu,
        dstArray: ptr::null_mut(),
        dstPitch: destination.1,
        WidthInBytes: rows.width,
        Height: rows.height,
    }
}

impl Memory for Allocation {
    fn address(&self) -> u64 {
        self.address
    }

    unsafe fn read(&self, rows: &Rows, host: *mut u8) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe { self.copy(rows, host, Direction::Read) }
    }

    unsafe fn read_later(&self, rows: &Rows) -> Result<Box<dyn Transfer>> {
        self.gpu.card.make_current()?;
        let block = self.gpu.pinned.take(rows.bytes())?;
        // SAFETY: passed on to the caller.
        unsafe { self.copy_through(rows, &block, Direction::Read)? };
        Ok(Box::new(Download { block: Some(block), bytes: rows.bytes(), gpu: self.gpu.clone() }))
    }

    unsafe fn write(&self, rows: &Rows, host: *const u8) -> Result<()> {
        // Another library may look at borrowed memory from any stream, as soon as this returns.
        if matches!(self.owner, Owner::Other) || rows.bytes() > LONGEST_WRITE {
            // SAFETY: passed on to the caller. In this direction `host` is only read.
            return unsafe { self.copy(rows, host.cast_mut(), Direction::Write) };
        }
        self.gpu.card.make_current()?;
        let block = self.gpu.pinned.take(rows.bytes())?;
        // SAFETY: the caller's promise, and the block is idle and long enough.
        unsafe {
            block.start.copy_from_nonoverlapping(host, rows.bytes());
            self.copy_through(rows, &block, Direction::Write)?;
        }
        self.gpu.pinned.give_back(block);
        Ok(())
    }
}

/// Bytes on their way into a block, which it holds until it is dropped.
struct Download {
    block: Option<Block>,
    bytes: usize,
    gpu: Arc<Gpu>,
}

impl Transfer for Download {
    unsafe fn finish(&self, host: *mut u8) -> Result<()> {
        let block = self.block.as_ref().expect("only dropping takes the block");
        self.gpu.card.make_current()?;
        block.wait()?;
        // SAFETY: the caller's promise, and the copy into the block has ended.
        unsafe { host.copy_from_nonoverlapping(block.start, self.bytes) };
        Ok(())
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        self.block.take().into_iter().for_each(|block| self.gpu.pinned.give_back(block));
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let _ = match self.owner {
            // Launches in flight may still use the region, and `cuMemFree` does not promise to wait for them.
            Owner::Device(_) => self.gpu.synchronize(),
            Owner::Stream(_) => self.gpu.card.make_current(),
            Owner::Other => Ok(()),
        };
    }
}
