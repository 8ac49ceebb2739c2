//! Many prompts, taken as slots come free and answered in order.

use std::collections::VecDeque;
use std::iter::Fuse;

use super::pool::{Job, Pool, Results};
use super::{Continuation, Options};
use crate::completion::Completion;
use crate::error::Result;
use crate::model::Model;

const GPU_SLOTS: usize = 64;
const CPU_SLOTS: usize = 16;
/// How many prompts may be taken and not yet answered. Results wait for every one before them.
const MOST_OPEN: usize = 1024;
/// Odd and large, so that batches with nearby seeds share none of their prompts' seeds.
const SEED_STRIDE: u64 = 0xd134_2543_de82_ef95;

pub(crate) struct Batch<'a, Prompts> {
    model: &'a Model,
    options: Options,
    seed: u64,
    prompts: Fuse<Prompts>,
    waiting: VecDeque<Job>,
    pool: Option<Pool>,
    results: Results,
    taken: usize,
    answered: usize,
    failed: bool,
}

impl<'a, Prompts: Iterator<Item: AsRef<str>>> Batch<'a, Prompts> {
    pub fn new(model: &'a Model, prompts: Prompts, options: &Options) -> Result<Self> {
        options.check()?;
        if options.chat {
            model.template.check()?;
        }
        Ok(Self {
            model,
            options: options.clone(),
            seed: options.first_seed(),
            prompts: prompts.fuse(),
            waiting: VecDeque::new(),
            pool: None,
            results: Results::new(),
            taken: 0,
            answered: 0,
            failed: false,
        })
    }

    /// Queues enough prompts to fill every slot.
    fn read_ahead(&mut self) {
        let slots = if self.model.device.is_gpu() { GPU_SLOTS } else { CPU_SLOTS };
        while self.waiting.len() < slots && self.taken - self.answered < MOST_OPEN {
            let Some(prompt) = self.prompts.next() else { break };
            let (index, seed) = (self.taken, self.seed.wrapping_add(SEED_STRIDE.wrapping_mul(self.taken as u64)));
            match Continuation::new(self.model, prompt.as_ref(), &self.options) {
                Ok(continuation) if !continuation.is_finished() => {
                    self.waiting.push_back(Job { index, seed, continuation });
                }
                ended => _ = self.results.insert(index, ended.map(|continuation| continuation.completion)),
            }
            self.taken += 1;
        }
    }

    /// A prompt that is too long for the pool's slots holds up the queue until the pool is idle, and can be replaced.
    fn step(&mut self) -> Result<()> {
        if self.pool.as_ref().is_none_or(Pool::is_idle) {
            self.fit_pool()?;
        }
        let Some(pool) = &mut self.pool else { return Ok(()) };
        pool.admit(self.model, &mut self.waiting, &mut self.results)?;
        if !pool.is_idle() {
            pool.decode(self.model, &mut self.results)?;
        }
        Ok(())
    }

    fn fit_pool(&mut self) -> Result<()> {
        let Some(longest) = self.waiting.iter().map(|job| job.continuation.capacity()).max() else { return Ok(()) };
        // Doubling keeps replacements rare.
        let capacity = longest.next_power_of_two().min(self.model.context);
        let size = self.waiting.len().min(self.model.cache_tokens / capacity);
        if !self.pool.as_ref().is_some_and(|pool| pool.is_at_least(size, capacity)) {
            // The old one's memory has to be free first.
            self.pool = None;
            self.pool = Some(Pool::new(self.model, &self.options, size, capacity)?);
        }
        Ok(())
    }
}

impl<Prompts: Iterator<Item: AsRef<str>>> Iterator for Batch<'_, Prompts> {
    type Item = Result<Completion>;

    fn next(&mut self) -> Option<Self::Item> {
        while !self.failed {
            if let Some(result) = self.results.remove(&self.answered) {
                self.answered += 1;
                return Some(result);
            }
            self.read_ahead();
            if self.answered == self.taken {
                break;
            }
            if let Err(error) = self.step() {
                self.failed = true;
                return Some(Err(error));
            }
        }
        None
    }
}
