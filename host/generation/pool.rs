//! The slots of a batch, and the continuations that run in them.

use std::collections::{BTreeMap, VecDeque};

use tile_runtime::Graph;

use super::{Continuation, Options};
use crate::completion::Completion;
use crate::error::{Error, Result};
use crate::model::Model;
use crate::network::Slots;

/// A prompt of a batch.
pub(super) struct Job {
    /// Its place in the batch's order.
    pub index: usize,
    pub seed: u64,
    pub continuation: Continuation,
}

/// Finished jobs' results, by index.
pub(super) type Results = BTreeMap<usize, Result<Completion>>;

pub(super) struct Pool {
    slots: Box<dyn Slots>,
    burst: Graph,
    jobs: Vec<Option<Job>>,
    capacity: usize,
    /// Damage to the head shows in any prompt's logits, so they are only read until one has passed.
    head_is_sound: bool,
}

impl Pool {
    pub fn new(model: &Model, options: &Options, size: usize, capacity: usize) -> Result<Self> {
        let mut slots = model.network.slots(size, capacity)?;
        slots.set_sampling(options.sampling)?;
        let burst = slots.capture_burst()?;
        Ok(Self { slots, burst, jobs: (0..size).map(|_| None).collect(), capacity, head_is_sound: false })
    }

    pub fn is_idle(&self) -> bool {
        self.jobs.iter().all(Option::is_none)
    }

    pub fn is_at_least(&self, size: usize, capacity: usize) -> bool {
        self.jobs.len() >= size && self.capacity >= capacity
    }

    /// Gives free slots to the jobs at the front of the queue, as long as they fit, and takes their first tokens.
    pub fn admit(&mut self, model: &Model, waiting: &mut VecDeque<Job>, results: &mut Results) -> Result<()> {
        let mut admitted = Vec::new();
        for (slot, place) in self.jobs.iter_mut().enumerate().filter(|(_, place)| place.is_none()) {
            let Some(job) = waiting.pop_front_if(|job| job.continuation.capacity() <= self.capacity) else { break };
            let job = place.insert(job);
            job.continuation.restart_clock();
            self.slots.prefill_slot(slot, &job.continuation.completion.prompt_tokens, 0, job.seed)?;
            admitted.push(slot);
        }
        if admitted.is_empty() {
            return Ok(());
        }
        let picks = self.slots.latest_tokens()?;
        for slot in admitted {
            if !self.head_is_sound {
                match model.finite_logits(&*self.slots, slot) {
                    Err(Error::NotFinite) => self.end(slot, Err(Error::NotFinite), results)?,
                    checked => self.head_is_sound = checked.map(|_| true)?,
                }
            }
            self.push(model, slot, picks[slot], results)?;
        }
        Ok(())
    }

    /// Takes every job a burst further.
    pub fn decode(&mut self, model: &Model, results: &mut Results) -> Result<()> {
        self.burst.replay()?;
        let slots = (0..self.jobs.len()).cycle();
        slots.zip(self.slots.tokens()?).try_for_each(|(slot, pick)| self.push(model, slot, pick, results))
    }

    fn push(&mut self, model: &Model, slot: usize, pick: i32, results: &mut Results) -> Result<()> {
        let Some(Job { continuation, .. }) = &mut self.jobs[slot] else { return Ok(()) };
        match continuation.push(model, pick) {
            Ok(_) if !continuation.is_finished() => Ok(()),
            outcome => self.end(slot, outcome.map(drop), results),
        }
    }

    fn end(&mut self, slot: usize, outcome: Result<()>, results: &mut Results) -> Result<()> {
        results.extend(self.jobs[slot].take().map(|job| (job.index, outcome.map(|()| job.continuation.completion))));
        self.slots.release(slot)
    }
}
