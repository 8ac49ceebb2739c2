//! Launches that are recorded once and replayed many times.
//!
//! A capture only makes a list. The backend sees that list once it is complete, so no error or panic in the caller's
//! closure can leave a CUDA stream half captured.

use std::{
    collections::{HashMap, hash_map::Entry},
    fmt,
    thread::{self, ThreadId},
    time::Duration,
};

use parking_lot::Mutex;

use crate::{Device, Error, Result, backend::Recording, launch::Launch};

/// A sequence of launches, made by [`Device::capture`]. It keeps their tensors alive.
pub struct Graph {
    recording: Box<dyn Recording>,
    launches: Vec<Launch>,
    device: Device,
}

impl Graph {
    pub(crate) fn new(device: &Device, launches: Vec<Launch>) -> Result<Self> {
        let recording = device.0.backend.clone().record(&launches)?;
        Ok(Self { recording, launches, device: device.clone() })
    }

    /// Runs the launches on what their tensors hold now. On the GPU it returns without waiting for them.
    pub fn replay(&self) -> Result<()> {
        self.device.0.captures.forbid("replay a graph")?;
        // SAFETY: `self.launches` holds the tensors.
        unsafe { self.recording.replay() }
    }

    pub(crate) fn time(&self, device: &Device) -> Result<Duration> {
        if !self.device.is(device) {
            return Err(Error::ForeignGraph);
        }
        device.0.captures.forbid("time a graph")?;
        // SAFETY: `self.launches` holds the tensors.
        unsafe { self.recording.time() }
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kernels: Vec<_> = self.launches.iter().map(|launch| launch.call.kernel.name).collect();
        formatter.debug_struct("Graph").field("device", &self.device).field("kernels", &kernels).finish()
    }
}

/// The captures in progress on one device, at most one a thread.
#[derive(Default)]
pub(crate) struct Captures(Mutex<HashMap<ThreadId, Vec<Launch>>>);

impl Captures {
    pub fn begin(&self) -> Result<Capture<'_>> {
        match self.0.lock().entry(thread::current().id()) {
            Entry::Occupied(_) => return Err(Error::Capturing { action: "begin another capture" }),
            Entry::Vacant(entry) => entry.insert(Vec::new()),
        };
        Ok(Capture(self))
    }

    /// Keeps `launch` if this thread is capturing, and otherwise hands it back.
    pub fn intercept(&self, launch: Launch) -> Option<Launch> {
        let mut captures = self.0.lock();
        let Some(launches) = captures.get_mut(&thread::current().id()) else { return Some(launch) };
        launches.push(launch);
        None
    }

    /// Refuses `action` if this thread is capturing.
    pub fn forbid(&self, action: &'static str) -> Result<()> {
        if self.0.lock().contains_key(&thread::current().id()) { Err(Error::Capturing { action }) } else { Ok(()) }
    }

    fn end(&self) -> Vec<Launch> {
        self.0.lock().remove(&thread::current().id()).unwrap_or_default()
    }
}

/// This thread's capture, which is abandoned if dropped.
pub(crate) struct Capture<'a>(&'a Captures);

impl Capture<'_> {
    pub fn finish(self) -> Vec<Launch> {
        self.0.end()
    }
}

impl Drop for Capture<'_> {
    fn drop(&mut self) {
        self.0.end();
    }
}
