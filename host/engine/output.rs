//! What comes back from the device for a plan.

use tile_runtime::{Pending, Result};

/// A plan's results, on their way to the host.
pub(super) struct Launched {
    /// A row of so many `rows` for each step.
    pub picks: Pending<i32>,
    pub rows: usize,
    pub chunks: Vec<LaunchedChunk>,
}

pub(super) struct LaunchedChunk {
    /// Whether its picks count.
    pub picks: bool,
    pub logits: Option<Pending<f32>>,
    pub losses: Option<Pending<f32>>,
}

/// A chunk's results.
pub(super) struct Output {
    /// One for each step, or none. A pick is negative if the logits were not finite.
    pub picks: Vec<i32>,
    pub logits: Option<Vec<f32>>,
    pub losses: Vec<f32>,
}

impl Launched {
    /// Waits for this plan, and for none that was launched after it.
    pub fn wait(self) -> Result<Vec<Output>> {
        let picks = self.picks.wait()?;
        let output = |(row, chunk): (usize, LaunchedChunk)| {
            Ok(Output {
                picks: if chunk.picks { picks[row..].iter().step_by(self.rows).copied().collect() } else { Vec::new() },
                logits: chunk.logits.map(Pending::wait).transpose()?,
                losses: chunk.losses.map_or(Ok(Vec::new()), Pending::wait)?,
            })
        };
        self.chunks.into_iter().enumerate().map(output).collect()
    }
}
