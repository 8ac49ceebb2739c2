//! Keeps the work on a stream in order, while letting launches overlap.

use tile_dsl::launch::Access;

use super::{launch::Dispatch, overlap::Overlap, stream::Stream};
use crate::Result;

/// The stream, and what its launches in flight may be writing.
pub struct Queue {
    stream: Stream,
    overlap: Overlap,
}

impl Queue {
    pub fn new(stream: Stream) -> Self {
        Self { stream, overlap: Overlap::default() }
    }

    pub fn launch(&mut self, dispatch: &Dispatch<'_>, may_overlap: bool) -> Result<()> {
        if !may_overlap || !dispatch.can_overlap() || self.stream.borrowed {
            self.overlap.interrupt();
        }
        let allocations = |access| dispatch.call.tensors(access).map(|view| view.allocation());
        let overlaps = self.overlap.admit(allocations(Access::ReadEarly), allocations(Access::Write));
        dispatch.issue(&self.stream, overlaps).inspect_err(|_| self.overlap.interrupt())
    }

    /// The stream, for anything but a launch. The next launch will wait for that work to end.
    pub fn interrupt(&mut self) -> &Stream {
        self.overlap.interrupt();
        &self.stream
    }

    pub fn synchronize(&mut self) -> Result<()> {
        self.interrupt().synchronize()
    }
}
