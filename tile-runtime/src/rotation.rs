//! Lets a test reach every variant, and not only those that its shapes would be given.

use std::{
    collections::{BTreeMap, HashMap},
    ptr,
    thread::{self, ThreadId},
};

use parking_lot::Mutex;
use tile_dsl::launch;

use crate::{Device, Result, Variant, launch::Launch, variants};

/// The threads that rotate.
#[derive(Default)]
pub struct Rotations(Mutex<HashMap<ThreadId, Rotation>>);

/// What one thread has launched, by the variants' addresses.
#[derive(Default)]
struct Rotation {
    counts: BTreeMap<usize, usize>,
    last: usize,
}

fn key(variant: &launch::Variant) -> usize {
    ptr::from_ref(variant).addr()
}

impl Rotations {
    /// If this thread rotates, the same call with the variant that it has launched least.
    pub fn apply(&self, device: &Device, launch: Launch) -> Result<Launch> {
        let mut threads = self.0.lock();
        let Some(Rotation { counts, last }) = threads.get_mut(&thread::current().id()) else { return Ok(launch) };
        let least = launch.alternatives(device)?.into_iter().min_by_key(|each| counts.get(&key(each.variant)).copied());
        let launch = least.unwrap_or(launch);
        *last = key(launch.variant);
        *counts.entry(*last).or_default() += 1;
        Ok(launch)
    }
}

impl Device {
    /// Runs `body`, whose launches on this thread take in turn each variant that can serve them. Returns the variants
    /// for this device, of all the program's kernels, that it did not launch.
    #[doc(hidden)]
    pub fn rotate_variants<E>(&self, body: impl FnOnce() -> Result<(), E>) -> Result<Vec<Variant>, E> {
        let (threads, thread) = (&self.0.rotations.0, thread::current().id());
        threads.lock().insert(thread, Rotation::default());
        let outcome = body();
        let counts = threads.lock().remove(&thread).unwrap_or_default().counts;
        let is_missed = |variant: &Variant| {
            self.0.backend.target().is_meant_by(variant.compiled) && !counts.contains_key(&key(variant.compiled))
        };
        outcome.map(|()| variants().into_iter().filter(is_missed).collect())
    }

    /// Within [`Self::rotate_variants`], the variant that this thread launched last.
    #[doc(hidden)]
    pub fn last_rotated(&self) -> Option<Variant> {
        let last = self.0.rotations.0.lock().get(&thread::current().id())?.last;
        variants().into_iter().find(|variant| key(variant.compiled) == last)
    }
}
