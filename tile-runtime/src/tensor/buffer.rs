//! An allocation that its device keeps count of.

use std::sync::atomic::Ordering::Relaxed;

use tile_dsl::launch::Format;

use crate::{Device, Result, backend::Memory};

pub struct Buffer {
    pub memory: Box<dyn Memory>,
    pub device: Device,
    /// That of the packed rows that it holds, if it does.
    pub format: Option<Format>,
    /// Zero only if it is borrowed.
    bytes: usize,
}

impl Buffer {
    pub fn zeros(device: &Device, bytes: usize) -> Result<Self> {
        Ok(Self::counted(device, device.0.backend.clone().allocate(bytes)?, bytes))
    }

    pub fn scratch(device: &Device, bytes: usize) -> Result<Self> {
        Ok(Self::counted(device, device.0.backend.clone().allocate_scratch(bytes)?, bytes))
    }

    fn counted(device: &Device, memory: Box<dyn Memory>, bytes: usize) -> Self {
        device.0.allocated_bytes.fetch_add(bytes, Relaxed);
        Self { memory, device: device.clone(), format: None, bytes }
    }

    pub fn borrowed(device: &Device, address: u64) -> Self {
        Self { memory: device.0.backend.clone().borrow(address), device: device.clone(), format: None, bytes: 0 }
    }

    pub fn is_borrowed(&self) -> bool {
        self.bytes == 0
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.device.0.allocated_bytes.fetch_sub(self.bytes, Relaxed);
    }
}
