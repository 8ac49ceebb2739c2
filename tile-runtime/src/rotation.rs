//! Lets a test reach every variant, and not only those that its shapes would be given.

use std::{
    collections::{BTreeMap, HashMap},
    ptr,
    thread::{self, ThreadId},
};

use parking_lot::Mutex;
use tile_dsl::launch;

use crate::{Device, Result, Variant, launch::Launch, variants};

/// For each thread that rotates, how often it has launched each variant, by the variant's address.
#[derive(Default)]
pub struct Rotations(Mutex<HashMap<ThreadId, BTreeMap<usize, usize>>>);

fn key(variant: &launch::Variant) -> usize {
    ptr::from_ref(variant).addr()
}

impl Rotations {
    /// If this thread rotates, the same call with the variant that it has launched least.
    pub fn apply(&self, device: &Device, launch: Launch) -> Result<Launch> {
        let mut threads = self.0.lock();
        let Some(counts) = threads.get_mut(&thread::current().id()) else { return Ok(launch) };
        let least = launch.alternatives(device)?.into_iter().min_by_key(|each| counts.get(&key(each.variant)).copied());
        let launch = least.unwrap_or(launch);
        *counts.entry(key(launch.variant)).or_default() += 1;
        Ok(launch)
    }
}

impl Device {
    /// Runs `body`, whose launches on this thread take in turn each variant that can serve them. Returns the variants
    /// for this device, of all the program's kernels, that it did not launch.
    #[doc(hidden)]
    pub fn rotate_variants<E>(&self, body: impl FnOnce() -> Result<(), E>) -> Result<Vec<Variant>, E> {
        let (threads, thread) = (&self.0.rotations.0, thread::current().id());
        threads.lock().insert(thread, BTreeMap::new());
        let outcome = body();
        let counts = threads.lock().remove(&thread).unwrap_or_default();
        let is_missed = |variant: &Variant| {
            self.0.backend.target().is_meant_by(variant.compiled) && !counts.contains_key(&key(variant.compiled))
        };
        outcome.map(|()| variants().into_iter().filter(is_missed).collect())
    }
}
