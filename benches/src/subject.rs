//! Our own code for a piece of work, set up on a device.

use anyhow::Result;
use tile_runtime::Device;

use crate::kernels::KernelBench;
use crate::models::ModelBench;
use crate::timing::{Method, Replay};
use crate::work::Work;

pub trait Subject {
    /// Checks the result of the very launches that the replay makes.
    fn replay(&mut self, side: Side) -> Result<Replay>;

    /// The device memory that a model's weights take.
    fn weight_bytes(&self) -> Option<usize> {
        None
    }
}

/// Which of a kernel's two implementations runs. Work that has no twin ignores it.
#[derive(Clone, Copy)]
pub enum Side {
    Dsl,
    Twin,
}

pub fn new(device: &Device, work: Work, method: Method) -> Result<Box<dyn Subject>> {
    Ok(match work {
        Work::Kernel(work) => Box::new(KernelBench::new(device, work, method)?),
        Work::Model(work) => Box::new(ModelBench::new(device, work, method)?),
        Work::FirstToken(work) => Box::new(work),
    })
}
