//! Collects a thread's launches in place of running them.
//!
//! A capture only makes a list. The backend sees that list once it is complete, so no error or panic in the caller's
//! closure can leave a CUDA stream half captured.

use std::{
    collections::{HashMap, hash_map::Entry},
    thread::{self, ThreadId},
};

use parking_lot::Mutex;

use crate::{Error, Result, launch::Launch};

/// The captures in progress on one device, at most one a thread.
#[derive(Default)]
pub struct Captures(Mutex<HashMap<ThreadId, Vec<Launch>>>);

impl Captures {
    /// The launches that `body` makes on this thread.
    pub fn collect<E: From<Error>>(&self, body: impl FnOnce() -> Result<(), E>) -> Result<Vec<Launch>, E> {
        match self.0.lock().entry(thread::current().id()) {
            Entry::Occupied(_) => return Err(Error::Capturing { action: "begin another capture" }.into()),
            Entry::Vacant(entry) => entry.insert(Vec::new()),
        };
        let capture = Capture(self);
        body()?;
        Ok(capture.end())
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
}

/// This thread's capture, which is abandoned if dropped.
struct Capture<'a>(&'a Captures);

impl Capture<'_> {
    fn end(&self) -> Vec<Launch> {
        self.0.0.lock().remove(&thread::current().id()).unwrap_or_default()
    }
}

impl Drop for Capture<'_> {
    fn drop(&mut self) {
        self.end();
    }
}
