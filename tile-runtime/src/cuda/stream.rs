//! A stream, and events on it. The context must be current whenever one is made, used or dropped.

use std::{ptr, time::Duration};

use cust::sys::{self, CUevent_flags::*, CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE};

use super::driver::call;
use crate::Result;

pub struct Stream {
    handle: sys::CUstream,
    /// Whether it is another library's, which may put its own work on it.
    pub borrowed: bool,
}

// SAFETY: the driver's handles may be used from any thread on which their context is current.
unsafe impl Send for Stream {}

impl Stream {
    /// A stream that never waits for the default one. `cust`'s own clears the flag that asks for this.
    pub fn new() -> Result<Self> {
        let mut stream = ptr::null_mut();
        // SAFETY: the call only writes `stream`.
        unsafe { call!(cuStreamCreate(&mut stream, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32))? };
        Ok(Self { handle: stream, borrowed: false })
    }

    /// # Safety
    /// `handle` must be a stream of the device's context that outlives the result.
    pub unsafe fn borrowed(handle: sys::CUstream) -> Self {
        Self { handle, borrowed: true }
    }

    pub fn handle(&self) -> sys::CUstream {
        self.handle
    }

    /// Whether this is `CU_STREAM_PER_THREAD`, which names another stream on each thread.
    pub fn is_per_thread(&self) -> bool {
        self.handle.addr() == 2
    }

    pub fn is_capturing(&self) -> Result<bool> {
        let mut status = CU_STREAM_CAPTURE_STATUS_NONE;
        // SAFETY: the stream is alive, and the call only writes `status`.
        unsafe { call!(cuStreamIsCapturing(self.handle, &mut status))? };
        Ok(status != CU_STREAM_CAPTURE_STATUS_NONE)
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        unsafe { call!(cuStreamSynchronize(self.handle)) }
    }

    /// Waits for what `work` puts on the stream, and says how long the device took over it.
    pub fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<Duration> {
        let (start, end) = (Event::new(CU_EVENT_DEFAULT)?, Event::new(CU_EVENT_DEFAULT)?);
        let mut milliseconds = 0.0;
        start.record(self)?;
        work()?;
        end.record(self)?;
        self.synchronize()?;
        // SAFETY: the events are alive, and the call only writes `milliseconds`.
        unsafe { call!(cuEventElapsedTime(&mut milliseconds, start.0, end.0))? };
        Ok(Duration::from_secs_f64(f64::from(milliseconds.max(0.0)) / 1e3))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if !self.borrowed {
            // SAFETY: the handle is ours.
            let _ = unsafe { call!(cuStreamDestroy_v2(self.handle)) };
        }
    }
}

/// A point in a stream's work. One that was never recorded has passed.
pub struct Event(sys::CUevent);

impl Event {
    pub fn untimed() -> Result<Self> {
        Self::new(CU_EVENT_DISABLE_TIMING)
    }

    fn new(flags: sys::CUevent_flags) -> Result<Self> {
        let mut event = ptr::null_mut();
        // SAFETY: the call only writes `event`.
        unsafe { call!(cuEventCreate(&mut event, flags as u32))? };
        Ok(Self(event))
    }

    pub fn record(&self, stream: &Stream) -> Result<()> {
        // SAFETY: the event and the stream are alive.
        unsafe { call!(cuEventRecord(self.0, stream.handle)) }
    }

    pub fn has_passed(&self) -> bool {
        // SAFETY: the event is alive.
        unsafe { call!(cuEventQuery(self.0)) }.is_ok()
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: the event is alive.
        unsafe { call!(cuEventSynchronize(self.0)) }
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: the handle is ours.
        let _ = unsafe { call!(cuEventDestroy_v2(self.0)) };
    }
}
