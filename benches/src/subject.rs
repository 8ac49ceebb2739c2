//! Our own code for a piece of work, set up on a device.

use anyhow::Result;

use crate::timing::Replay;

pub trait Subject {
    /// Checks the result of the very launches that the replay makes.
    fn replay(&mut self, side: Side) -> Result<Replay>;

    /// The device memory that a model's weights take.
    fn weight_bytes(&self) -> Option<usize> {
        None
    }

    /// The distinct experts that a layer uses in a step, on average, once a replay has been made.
    fn experts(&self) -> Option<f64> {
        None
    }
}

/// Which of a kernel's two implementations runs. Work that has no twin ignores it.
#[derive(Clone, Copy)]
pub enum Side {
    Dsl,
    Twin,
}
