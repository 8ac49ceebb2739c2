//! What the scheduler tells the runner.

use super::sequence::Id;
use super::{Report, Sampling};

/// One step, or a burst of steps in which every sequence decodes.
pub(super) struct Plan {
    pub chunks: Vec<Chunk>,
    pub steps: usize,
    /// A request that cannot get its pages though nothing else runs.
    pub starved: Option<Id>,
}

/// A sequence's part of a plan's first step. Each later step takes the token that the one before picked.
pub(super) struct Chunk {
    pub id: Id,
    pub tokens: Tokens,
    /// The position of the first token.
    pub start: usize,
    pub pages: Vec<i32>,
    /// Whether it ends with the sequence's latest token, so that what is picked after it counts.
    pub picks: bool,
    /// The token after each of its own, if their losses are wanted.
    pub targets: Vec<i32>,
    pub sampling: Sampling,
    pub seed: u64,
    pub report: Report,
}

pub(super) enum Tokens {
    Known(Vec<i32>),
    /// The last pick for this chunk of the plan before, which the host has not seen yet.
    Picked(usize),
}

impl Chunk {
    pub fn count(&self) -> usize {
        match &self.tokens {
            Tokens::Known(tokens) => tokens.len(),
            Tokens::Picked(_) => 1,
        }
    }
}

impl Plan {
    pub fn only_decodes(&self) -> bool {
        self.chunks.iter().all(|chunk| chunk.count() == 1) && !self.scores()
    }

    pub fn scores(&self) -> bool {
        self.chunks.iter().any(|chunk| !chunk.targets.is_empty())
    }
}
