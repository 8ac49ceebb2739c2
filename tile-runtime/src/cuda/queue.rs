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
        if self.stream.borrowed {
            return dispatch.issue(&self.stream, false);
        }
        if !may_overlap || !dispatch.can_overlap() {
            self.overlap.interrupt();
        }
        let allocations = |access| dispatch.call.tensors(access).map(|view| view.allocation());
        let overlaps = self.overlap.admit(allocations(Access::ReadEarly), allocations(Access::Write));
        dispatch.issue(&self.stream, overlaps).inspect_err(|_| self.overlap.interrupt())
    }

    pub fn is_borrowed(&self) -> bool {
        self.stream.borrowed
    }

    /// Whether work that goes on the stream now might run beside its other work: in another library's graph, or on
    /// another thread's default stream.
    pub fn may_reorder(&self) -> Result<bool> {
        Ok(self.stream.borrowed && (self.stream.is_per_thread() || self.stream.is_capturing()?))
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
