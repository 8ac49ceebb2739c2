//! What comes back from the device for a plan.

use tile_runtime::{Pending, Result};

use super::Logprob;
use super::plan::{Chunk, Plan};
use super::sampler::PendingLosses;

/// A plan's results, on their way to the host.
pub(super) struct Launched {
    /// A row of so many `rows` for each step.
    pub picks: Pending<i32>,
    pub losses: Option<PendingLosses>,
    pub rows: usize,
    pub chunks: Vec<LaunchedChunk>,
}

pub(super) struct LaunchedChunk {
    pub logits: Option<Pending<f32>>,
    /// Those of its targets.
    pub losses: Option<PendingLosses>,
}

/// A chunk's results.
pub(super) struct Output {
    /// One for each of its steps, or none. A pick is negative if the logits were not finite.
    pub picks: Vec<i32>,
    /// One for each pick, or none.
    pub logprobs: Vec<Logprob>,
    pub logits: Option<Vec<f32>>,
    /// One for each target.
    pub scored: Vec<Logprob>,
}

impl Launched {
    /// Waits for this plan, and for none that was launched after it.
    pub fn wait(self, plan: &Plan) -> Result<Vec<Output>> {
        let (picks, losses) = (self.picks.wait()?, self.losses.map(PendingLosses::wait).transpose()?);
        let output = |(row, (chunk, launched)): (usize, (&Chunk, LaunchedChunk))| {
            let places = (row..).step_by(self.rows).take(if chunk.picks { plan.steps_of(chunk) } else { 0 });
            let logprobs = losses
                .as_ref()
                .zip(chunk.logprobs)
                .map(|(losses, top)| places.clone().map(|place| losses.logprob(place, picks[place], top)).collect());
            let scored = launched.losses.map(PendingLosses::wait).transpose()?.map(|losses| {
                let top = chunk.logprobs.unwrap_or(0);
                chunk.targets.iter().enumerate().map(|(place, &token)| losses.logprob(place, token, top)).collect()
            });
            Ok(Output {
                picks: places.map(|place| picks[place]).collect(),
                logprobs: logprobs.unwrap_or_default(),
                logits: launched.logits.map(Pending::wait).transpose()?,
                scored: scored.unwrap_or_default(),
            })
        };
        plan.chunks.iter().zip(self.chunks).enumerate().map(output).collect()
    }
}
