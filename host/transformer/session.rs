//! The state of a batch of sequences on a device.

use std::ops::Range;

use tile_runtime::Tensor;

use super::Transformer;
use super::activations::Activations;
use super::caches::Caches;
use super::prompt::Prompt;
use super::sampler::Sampler;
use crate::dtype::Half;
use crate::error::{Error, Result};
use crate::network::Slots;

/// A GPU's decode step is so short that a round trip to the host after each one would show in the rate.
const GPU_BURST_STEPS: usize = 8;

/// The position of a slot with no sequence. Kernels take a negative length as 0, and steps do not bring this one back.
pub(super) const RELEASED: i32 = i32::MIN;

/// A batch of sequences on a model's device. It allocates all that it needs when it is made.
///
/// [`prefill`](Self::prefill), [`forward`](Self::forward) and [`burst`](Self::burst) only launch kernels, and can be
/// captured. The first two change nothing that they read, so every replay of them does the same work.
pub struct Session<T: Half> {
    pub(super) model: Transformer<T>,
    pub(super) caches: Caches<T>,
    pub(super) prompt: Prompt,
    pub(super) prompt_scratch: Activations<T>,
    pub(super) step: Activations<T>,
    pub(super) sampler: Sampler,
    /// (B): where the next decode step's token goes.
    pub(super) position: Tensor<i32>,
    /// The token that each step of a burst picks for each sequence. Prefill's pick is in the last step's place.
    pub(super) picks: Tensor<i32>,
    pub(super) capacity: usize,
}

impl<T: Half> Session<T> {
    /// Makes room for `batch` sequences of up to `capacity` tokens, all fed at once by prompts of up to `length`.
    ///
    /// Call [`set_prompt`](Self::set_prompt) before the first pass.
    pub fn new(model: &Transformer<T>, batch: usize, length: usize, capacity: usize) -> Result<Self> {
        Self::with_rows(model, batch, batch * length, capacity)
    }

    /// Like [`new`](Self::new), for passes over up to `rows` prompt tokens in all.
    pub(super) fn with_rows(model: &Transformer<T>, batch: usize, rows: usize, capacity: usize) -> Result<Self> {
        let Transformer { device, shape, .. } = model;
        if rows == 0 || rows > batch.saturating_mul(capacity) {
            return Err(Error::Shape(format!("cannot put {rows} prompt tokens in {batch} caches of {capacity}")));
        }
        let steps = if device.is_gpu() { GPU_BURST_STEPS } else { 1 };
        Ok(Self {
            model: model.clone(),
            caches: Caches::new(model, batch, capacity)?,
            prompt: Prompt {
                slots: 0..1,
                span: 0..1,
                tokens: device.zeros(&[rows])?,
                ends: device.zeros(&[2, batch])?,
            },
            prompt_scratch: Activations::new(model, rows)?,
            step: Activations::new(model, batch)?,
            sampler: Sampler::new(device, batch, shape.vocabulary)?,
            position: device.tensor(&[batch], &vec![RELEASED; batch])?,
            picks: device.zeros(&[steps * batch])?,
            capacity,
        })
    }

    /// Copies a prompt for each sequence, of equal lengths and one after another in `tokens`, to the device.
    ///
    /// They follow the first `start` tokens in the caches, and decoding will go on from their end.
    pub fn set_prompt(&mut self, start: usize, tokens: &[i32]) -> Result<()> {
        self.write_prompt(0..self.batch(), start, tokens)
    }

    /// Makes every sequence's next decode step see `position` cached tokens.
    pub fn set_position(&mut self, position: usize) -> Result<()> {
        Ok(self.position.write(&vec![position as i32; self.batch()])?)
    }

    /// Launches a burst of decode steps, each on the token that the one before picked.
    pub fn burst(&mut self) -> Result<()> {
        let steps = self.burst_steps();
        (0..steps).try_for_each(|step| self.decode(&mut self.picked(step)?, &self.picked((step + steps - 1) % steps)?))
    }

    /// [`set_prompt`](Self::set_prompt) for some of the slots.
    pub(super) fn write_prompt(&mut self, slots: Range<usize>, start: usize, tokens: &[i32]) -> Result<()> {
        let count = slots.len();
        if tokens.is_empty() || !tokens.len().is_multiple_of(count) {
            return Err(Error::Shape(format!("{} tokens do not make {count} prompts of one length", tokens.len())));
        }
        let end = start + tokens.len() / count;
        self.check_fits(end)?;
        let each = |position: usize| vec![position as i32; count];
        self.position.slice(0, slots.clone())?.write(&each(end))?;
        self.prompt.tokens.slice(0, 0..tokens.len())?.write(tokens)?;
        self.prompt.ends.slice(1, 0..count)?.write(&[each(start), each(end - 1)].concat())?;
        (self.prompt.slots, self.prompt.span) = (slots, start..end);
        Ok(())
    }

    pub(super) fn check_fits(&self, length: usize) -> Result<()> {
        let context = self.capacity.min(self.model.shape.context);
        if length > context { Err(Error::PromptTooLong { prompt: length, context }) } else { Ok(()) }
    }

    pub(super) fn batch(&self) -> usize {
        self.position.shape()[0]
    }

    /// The most prompt tokens that a pass can take.
    pub(super) fn prompt_rows(&self) -> usize {
        self.prompt.tokens.shape()[0]
    }

    /// (B): what a step of a burst picks.
    pub(super) fn picked(&self, step: usize) -> Result<Tensor<i32>> {
        Ok(self.picks.slice(0, step * self.batch()..(step + 1) * self.batch())?)
    }
}
