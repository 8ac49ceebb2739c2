//! The state of a batch of sequences, and the host's access to it.

use tile_runtime::{Graph, Tensor};

use super::Gpt2;
use super::buffers::{Activations, Cache, Prompt};
use crate::error::{Error, Result};
use crate::network::{Network, Sequence};
use crate::weights::Weight;

/// A GPU's decode step is so short that a round trip to the host after each one would show in the rate.
const GPU_BURST_STEPS: usize = 8;

/// A batch of sequences on a model's device. It allocates all that it needs when it is made.
///
/// [`prefill`](Self::prefill), [`forward`](Self::forward) and [`burst`](Self::burst) only launch kernels, and can be
/// captured. The first two change nothing that they read, so every replay of them does the same work.
pub struct Session<T: Weight> {
    pub(super) model: Gpt2<T>,
    pub(super) caches: Vec<Cache<T>>,
    pub(super) prompt: Prompt,
    pub(super) step: Activations<T>,
    /// (B, vocabulary): the logits that the latest token was picked from.
    pub(super) logits: Tensor<f32>,
    /// (B): where the next decode step's token goes.
    pub(super) position: Tensor<i32>,
    /// The token that each step of a burst picks for each sequence. Prefill's pick is in the last step's slot.
    slots: Tensor<i32>,
    prompt_scratch: Activations<T>,
    capacity: usize,
}

impl<T: Weight> Session<T> {
    /// Makes room for `batch` sequences of up to `capacity` tokens, fed by prompts of up to `length`.
    ///
    /// Call [`set_prompt`](Self::set_prompt) before the first pass.
    pub fn new(model: &Gpt2<T>, batch: usize, length: usize, capacity: usize) -> Result<Self> {
        let Gpt2 { device, config, .. } = model;
        if batch == 0 || length == 0 || length > capacity {
            return Err(Error::Shape(format!("cannot put {batch} prompts of {length} tokens in caches of {capacity}")));
        }
        let steps = if device.is_gpu() { GPU_BURST_STEPS } else { 1 };
        Ok(Self {
            model: model.clone(),
            caches: (0..config.layers).map(|_| Cache::new(device, config, batch, capacity)).collect::<Result<_>>()?,
            prompt: Prompt {
                batch,
                span: 0..1,
                tokens: device.zeros(&[batch * length])?,
                first: device.zeros(&[batch])?,
                last: device.zeros(&[batch])?,
            },
            step: Activations::new(device, config, batch, 3 * config.width)?,
            logits: device.zeros(&[batch, config.vocabulary])?,
            position: device.zeros(&[batch])?,
            slots: device.zeros(&[steps * batch])?,
            prompt_scratch: Activations::new(device, config, batch * length, config.width)?,
            capacity,
        })
    }

    /// Copies prompts of equal length, one after another in `tokens`, to the device.
    ///
    /// They follow the first `start` tokens in the caches, and decoding will go on from their end.
    pub fn set_prompt(&mut self, start: usize, tokens: &[i32]) -> Result<()> {
        let batch = self.prompt.batch;
        if tokens.is_empty() || !tokens.len().is_multiple_of(batch) {
            return Err(Error::Shape(format!("{} tokens do not make {batch} prompts of one length", tokens.len())));
        }
        let (end, context) = (start + tokens.len() / batch, self.capacity.min(self.model.config.context));
        if end > context {
            return Err(Error::PromptTooLong { prompt: end, context });
        }
        self.prompt.tokens.slice(0, 0..tokens.len())?.write(tokens)?;
        self.prompt.first.write(&vec![start as i32; batch])?;
        self.prompt.last.write(&vec![end as i32 - 1; batch])?;
        self.prompt.span = start..end;
        self.set_position(end)
    }

    /// Makes every sequence's next decode step see `position` cached tokens.
    pub fn set_position(&mut self, position: usize) -> Result<()> {
        Ok(self.position.write(&vec![position as i32; self.prompt.batch])?)
    }

    /// The decode steps in a burst.
    pub fn burst_steps(&self) -> usize {
        self.slots.shape()[0] / self.prompt.batch
    }

    /// Launches a burst of decode steps, each on the token that the one before picked.
    ///
    /// A step past the caches' end is harmless, but its token means nothing.
    pub fn burst(&mut self) -> Result<()> {
        let steps = self.burst_steps();
        (0..steps).try_for_each(|step| self.decode(&mut self.slot(step)?, &self.slot((step + steps - 1) % steps)?))
    }

    /// Records a burst. Tokens and positions stay on the device, so each replay goes on where the last one stopped.
    pub fn capture_burst(&mut self) -> Result<Graph> {
        self.model.device.clone().capture(|| self.burst())
    }

    /// The last burst's tokens, as (steps, batch). A token is -1 where the logits were not finite.
    pub fn tokens(&self) -> Result<Vec<i32>> {
        Ok(self.slots.to_vec()?)
    }

    /// Each sequence's latest token, whether from prefill or from a burst.
    pub fn latest_tokens(&self) -> Result<Vec<i32>> {
        Ok(self.slot(self.burst_steps() - 1)?.to_vec()?)
    }

    /// The logits that the latest tokens were picked from, as (batch, vocabulary).
    pub fn logits(&self) -> Result<Vec<f32>> {
        Ok(self.logits.to_vec()?)
    }

    pub(super) fn slot(&self, step: usize) -> Result<Tensor<i32>> {
        Ok(self.slots.slice(0, step * self.prompt.batch..(step + 1) * self.prompt.batch)?)
    }

    pub(super) fn prompt_activations(&self) -> Result<Activations<T>> {
        self.prompt_scratch.first_rows(self.prompt.rows())
    }
}

impl<T: Weight> Network for Gpt2<T> {
    fn vocabulary(&self) -> usize {
        self.config.vocabulary
    }

    fn context(&self) -> usize {
        self.config.context
    }

    fn prefill(&self, prompt: &[u32], capacity: usize) -> Result<Box<dyn Sequence>> {
        let mut session = Session::new(self, 1, prompt.len(), capacity)?;
        session.set_prompt(0, &prompt.iter().map(|token| token.cast_signed()).collect::<Vec<_>>())?;
        session.prefill()?;
        Ok(Box::new(session))
    }
}

impl<T: Weight> Sequence for Session<T> {
    fn capture_burst(&mut self) -> Result<Graph> {
        Session::capture_burst(self)
    }

    fn tokens(&self) -> Result<Vec<i32>> {
        Session::tokens(self)
    }

    fn latest_tokens(&self) -> Result<Vec<i32>> {
        Session::latest_tokens(self)
    }

    fn logits(&self) -> Result<Vec<f32>> {
        Session::logits(self)
    }
}
