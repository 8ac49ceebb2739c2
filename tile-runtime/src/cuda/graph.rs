//! Turns a list of launches into a CUDA graph, by issuing them inside a stream capture.

use std::{ffi::c_int, iter, ptr, sync::Arc, time::Duration};

use cust::sys::{self, CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED};

use super::{Gpu, driver::call, launch::Dispatch, queue::Queue, stream::Stream};
use crate::{Result, backend::Recording, launch::Launch};

/// CUDA 12.3, whose graphs are the first with programmatic dependencies.
const OVERLAP_VERSION: c_int = 12_030;

pub struct Graph {
    gpu: Arc<Gpu>,
    executable: sys::CUgraphExec,
}

// SAFETY: the handle may be used from any thread, one at a time, which the lock on the stream ensures.
unsafe impl Send for Graph {}
// SAFETY: as for `Send`.
unsafe impl Sync for Graph {}

impl Graph {
    pub fn new(gpu: Arc<Gpu>, launches: &[Launch]) -> Result<Self> {
        let template = Template::capture(&gpu, launches)?;
        let mut executable = ptr::null_mut();
        // SAFETY: the template is a complete graph, and the executable does not depend on it afterwards.
        unsafe { call!(cuGraphInstantiateWithFlags(&mut executable, template.0, 0))? };
        drop(template);
        let graph = Self { gpu, executable };
        // SAFETY: both handles are alive. Uploading now spares the first replay.
        unsafe { call!(cuGraphUpload(executable, graph.gpu.queue()?.interrupt().handle()))? };
        Ok(graph)
    }

    /// # Safety
    /// The launches' tensors must be alive.
    unsafe fn launch(&self, stream: &Stream) -> Result<()> {
        // SAFETY: both handles are alive, and the device that `self` holds keeps the modules loaded.
        unsafe { call!(cuGraphLaunch(self.executable, stream.handle())) }
    }
}

impl Recording for Graph {
    unsafe fn replay(&self) -> Result<()> {
        // SAFETY: the caller keeps the tensors alive.
        unsafe { self.launch(self.gpu.queue()?.interrupt()) }
    }

    unsafe fn time(&self) -> Result<Duration> {
        let mut queue = self.gpu.queue()?;
        let stream = queue.interrupt();
        // SAFETY: the caller keeps the tensors alive.
        stream.time(|| unsafe { self.launch(stream) })
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the handle is ours. The driver lets a replay in flight end before it frees the graph.
        let _ = self.gpu.card.make_current().and_then(|()| unsafe { call!(cuGraphExecDestroy(self.executable)) });
    }
}

/// A graph as captured, before the driver makes it executable.
struct Template(sys::CUgraph);

impl Template {
    fn capture(gpu: &Gpu, launches: &[Launch]) -> Result<Self> {
        let dispatches = launches.iter().map(|launch| Dispatch::new(gpu, launch, false)).collect::<Result<Vec<_>>>()?;
        let can_overlap = gpu.card.driver.version >= OVERLAP_VERSION;

        // A stream of its own keeps other work out of the capture, and the relaxed mode lets other threads allocate.
        gpu.card.make_current()?;
        let mut queue = Queue::new(Stream::new()?);
        // SAFETY: the stream is alive, and every path below ends the capture.
        unsafe { call!(cuStreamBeginCapture_v2(queue.interrupt().handle(), CU_STREAM_CAPTURE_MODE_RELAXED))? };
        let issued = iter::zip(launches, &dispatches)
            .try_for_each(|(launch, dispatch)| queue.launch(dispatch, launch.overlap && can_overlap));
        let mut graph = ptr::null_mut();
        // SAFETY: the stream is capturing.
        let ended = unsafe { call!(cuStreamEndCapture(queue.interrupt().handle(), &mut graph)) };
        issued.and(ended.map(|()| Self(graph)))
    }
}

impl Drop for Template {
    fn drop(&mut self) {
        // SAFETY: the handle is ours.
        let _ = unsafe { call!(cuGraphDestroy(self.0)) };
    }
}
