//! An allocation that its device keeps count of.

use std::sync::atomic::Ordering::Relaxed;

use crate::{Device, Result, backend::Memory};

pub struct Buffer {
    pub memory: Box<dyn Memory>,
    pub device: Device,
    bytes: usize,
}

impl Buffer {
    pub fn zeros(device: &Device, bytes: usize) -> Result<Self> {
        let memory = device.0.backend.clone().allocate(bytes)?;
        device.0.allocated_bytes.fetch_add(bytes, Relaxed);
        Ok(Self { memory, device: device.clone(), bytes })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.device.0.allocated_bytes.fetch_sub(self.bytes, Relaxed);
    }
}
