//! What the scheduler tells the runner.

use super::Report;
use super::grammar::Mask;
use super::sampler::Row;
use super::sequence::Id;

/// One step, or a burst of steps in which every sequence decodes. Those with a mask then come last, and take only
/// the first step.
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
    /// What frequencies that depend on the length follow, until the sequence is longer.
    pub rope_length: usize,
    pub pages: Vec<i32>,
    /// Whether it ends with the sequence's latest token, so that what is picked after it counts.
    pub picks: bool,
    /// The token after each of its own, as far as their log-probabilities are wanted.
    pub targets: Vec<i32>,
    pub row: Row,
    /// What its grammar allows the pick to be.
    pub mask: Option<Mask>,
    pub logprobs: Option<usize>,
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
    pub fn steps_of(&self, chunk: &Chunk) -> usize {
        if chunk.mask.is_some() { 1 } else { self.steps }
    }

    /// The chunks that can go on after the first step of decoding.
    pub fn unmasked(&self) -> &[Chunk] {
        &self.chunks[..self.chunks.partition_point(|chunk| chunk.mask.is_none())]
    }

    pub fn only_decodes(&self) -> bool {
        self.chunks.iter().all(|chunk| chunk.count() == 1) && !self.scores()
    }

    pub fn scores(&self) -> bool {
        self.chunks.iter().any(|chunk| !chunk.targets.is_empty())
    }
}
