//! The launches that a batch's options call for.

use gpu_kernels::{GROUP_WIDTH, SAMPLE_MAX};

use super::Logits;
use crate::engine::Sampling;
use crate::engine::plan::Chunk;

/// A shortlist's groups are a multiple of this, so that few graphs serve every top-k.
const SHORTLIST_GRAIN: usize = 16;

/// With none of these, a step takes the likeliest tokens in one launch.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Stages {
    pub(super) draws: bool,
    pub(super) penalises_repetition: bool,
    pub(super) penalises_presence: bool,
    pub(super) penalises_frequency: bool,
    pub(super) biases: bool,
    pub(super) masks: bool,
    /// If every sequence's candidates lie in the groups with the highest peaks, how many groups that takes.
    pub(super) shortlist: Option<usize>,
    pub(super) cuts_k: bool,
    pub(super) cuts_p: bool,
    pub(super) cuts_min_p: bool,
    /// Whether the picks' log-probabilities are wanted, and those of the likeliest tokens.
    pub(super) measures: bool,
    pub(super) lists_top: bool,
}

impl Stages {
    pub fn of(chunks: &[Chunk], logits: &Logits) -> Self {
        let any = |test: fn(&Sampling) -> bool| chunks.iter().any(|chunk| test(&chunk.row.sampling));
        let top = chunks.iter().filter_map(|chunk| chunk.logprobs).max();
        let stages = Self {
            penalises_repetition: any(|sampling| sampling.repetition_penalty != 1.0),
            penalises_presence: any(|sampling| sampling.presence_penalty != 0.0),
            penalises_frequency: any(|sampling| sampling.frequency_penalty != 0.0),
            biases: chunks.iter().any(|chunk| chunk.row.biases.is_some()),
            masks: chunks.iter().any(|chunk| chunk.mask.is_some()),
            measures: top.is_some(),
            lists_top: top.is_some_and(|top| top > 0),
            ..Self::default()
        };
        if !(stages.penalises_repetition || stages.offsets() || stages.masks || any(Sampling::is_random)) {
            return stages;
        }
        let most = chunks.iter().map(|chunk| chunk.row.sampling.candidates(logits.vocabulary)).fold(1, usize::max);
        let fits = |groups: &usize| groups * GROUP_WIDTH <= SAMPLE_MAX.min(logits.padded_width());
        Self {
            draws: true,
            shortlist: Some(most.next_multiple_of(SHORTLIST_GRAIN)).filter(fits),
            cuts_k: any(|sampling| sampling.is_random() && sampling.top_k > 0),
            cuts_p: any(|sampling| sampling.is_random() && sampling.top_p < 1.0),
            cuts_min_p: any(|sampling| sampling.is_random() && sampling.min_p > 0.0),
            ..stages
        }
    }

    /// Whether anything is added to logits.
    pub(super) fn offsets(&self) -> bool {
        self.penalises_presence || self.penalises_frequency || self.biases
    }
}
