//! From logits to tokens, on the device. Each sequence has its own options, which are a row of data there.
//!
//! What only some options need is made when a batch first has them.

mod draws;
mod logprobs;
mod options;
mod scores;
mod stages;

use gpu_kernels::engine::likeliest;
use tile_runtime::{Device, Result, Tensor};

use super::plan::Chunk;
use crate::model::Batch;
use draws::Draws;

pub use logprobs::{Logprob, MOST_TOP};
pub(super) use logprobs::{Losses, PendingLosses};
pub(super) use options::Row;
pub(super) use scores::{Logits, Scores};
pub(super) use stages::Stages;

/// A batch's logits, and all that choosing from them takes.
pub(super) struct Sampler {
    device: Device,
    pub logits: Logits,
    /// The most steps whose picks are read together.
    burst: usize,
    scores: Option<Scores>,
    draws: Option<Draws>,
    losses: Option<Losses>,
}

impl Sampler {
    pub fn new(device: &Device, rows: usize, vocabulary: usize, burst: usize) -> Result<Self> {
        let logits = Logits::new(device, rows, vocabulary)?;
        Ok(Self { device: device.clone(), logits, burst, scores: None, draws: None, losses: None })
    }

    /// Sends each chunk's options and mask to the device, unless they are there or not needed.
    pub fn prepare(&mut self, chunks: &[Chunk]) -> Result<Stages> {
        let (device, logits, stages) = (&self.device, &self.logits, Stages::of(chunks, &self.logits));
        if stages.draws || stages.lists_top {
            made(&mut self.scores, || Scores::new(device, logits))?;
        }
        if stages.draws {
            made(&mut self.draws, || Draws::new(device, logits))?.prepare(chunks, stages, logits)?;
        }
        if stages.measures {
            made(&mut self.losses, || Losses::new(device, self.burst * logits.capacity()))?;
        }
        Ok(stages)
    }

    /// Launches the choice of each sequence's next token, at a `step` of a burst. `history` has the token in each slot
    /// of the cache.
    pub fn pick(
        &self,
        picks: &Tensor<i32>,
        step: usize,
        stages: Stages,
        batch: &Batch,
        history: &Tensor<i32>,
    ) -> Result<()> {
        let (device, rows) = (&self.device, batch.sequences());
        let (logits, picks) = (self.logits.first(rows)?, &mut picks.slice(0, step * rows..(step + 1) * rows)?);
        match self.draws.as_ref().zip(self.scores.as_ref()).filter(|_| stages.draws) {
            Some((draws, scores)) => draws.draw(picks, &logits, scores, stages, batch, history)?,
            None => likeliest(device, picks, &logits.live()?)?,
        }
        let Some(losses) = self.losses.as_ref().filter(|_| stages.measures) else { return Ok(()) };
        losses.measure(step * rows, &logits, picks, self.scores.as_ref().filter(|_| stages.lists_top))
    }

    /// The losses of the first so many picks, if they were measured.
    pub fn read_losses(&self, count: usize, stages: Stages) -> Result<Option<PendingLosses>> {
        let losses = self.losses.as_ref().filter(|_| stages.measures);
        losses.map(|losses| losses.read(count, stages.lists_top)).transpose()
    }
}

/// What `place` holds, which is made if it holds nothing yet.
pub(super) fn made<T>(place: &mut Option<T>, make: impl FnOnce() -> Result<T>) -> Result<&mut T> {
    match place {
        Some(value) => Ok(value),
        none => Ok(none.insert(make()?)),
    }
}
