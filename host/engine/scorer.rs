//! From the top layer's outputs to the losses of the tokens that follow, with few rows of logits at a time.

use tile_runtime::{Result, Tensor};

use super::plan::Chunk;
use super::sampler::{Logits, Losses, PendingLosses, Scores, made};
use crate::model::{Activations, Half, Transformer};

/// The most tokens whose logits are held at once.
const ROWS: usize = 256;

pub(super) struct Scorer {
    logits: Logits,
    targets: Tensor<i32>,
    losses: Losses,
    /// Made when the likeliest tokens are first wanted.
    scores: Option<Scores>,
}

impl Scorer {
    /// Room for up to so many `tokens` at a time.
    pub fn new<T: Half>(Transformer { device, shape, .. }: &Transformer<T>, tokens: usize) -> Result<Self> {
        let logits = Logits::new(device, ROWS.min(tokens), shape.vocabulary)?;
        Ok(Self { logits, targets: device.zeros(&[tokens])?, losses: Losses::new(device, tokens)?, scores: None })
    }

    /// Launches the losses of a chunk's targets, each of which follows a row of `a`.
    pub fn score<T: Half>(
        &mut self,
        model: &Transformer<T>,
        a: &Activations<T>,
        chunk: &Chunk,
    ) -> Result<PendingLosses> {
        let (count, lists_top) = (chunk.targets.len(), chunk.logprobs.is_some_and(|top| top > 0));
        let scores =
            lists_top.then(|| made(&mut self.scores, || Scores::new(&model.device, &self.logits))).transpose()?;
        self.targets.slice(0, 0..count)?.write(&chunk.targets)?;
        for start in (0..count).step_by(ROWS) {
            let rows = start..count.min(start + ROWS);
            let logits = self.logits.first(rows.len())?;
            model.logits_as(&mut logits.live()?, &mut a.rows(rows.clone())?)?;
            self.losses.measure(start, &logits, &self.targets.slice(0, rows)?, scores.as_deref())?;
        }
        self.losses.read(count, lists_top)
    }
}
