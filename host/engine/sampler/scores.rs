//! Rows over the vocabulary. They are padded, so that they divide into groups and into parts.

use gpu_kernels::engine::{adjust, best_groups, rank_groups, rank_scores, take_groups};
use gpu_kernels::{GROUP_WIDTH, SAMPLE_MAX};
use tile_dsl::Element;
use tile_runtime::{Device, Result, Tensor};

/// With up to this many values in all, comparing every pair of a row's takes less time than a search's many rounds.
const FEW_VALUES: usize = 8192;
/// The most scores that one warp draws from, whose rounds need no barrier.
const MOST_FINALISTS: usize = 128;

/// The model's own logits, which nothing changes.
pub struct Logits {
    padded: Tensor<f32>,
    pub(super) vocabulary: usize,
}

impl Logits {
    pub fn new(device: &Device, rows: usize, vocabulary: usize) -> Result<Self> {
        let width = vocabulary.next_multiple_of(parts(vocabulary) * GROUP_WIDTH);
        Ok(Self { padded: device.zeros(&[rows, width])?, vocabulary })
    }

    pub fn first(&self, rows: usize) -> Result<Self> {
        Ok(Self { padded: self.padded.slice(0, 0..rows)?, ..*self })
    }

    /// (rows, vocabulary), for the head to write.
    pub fn live(&self) -> Result<Tensor<f32>> {
        self.padded.slice(1, 0..self.vocabulary)
    }

    pub(super) fn capacity(&self) -> usize {
        self.padded.shape()[0]
    }

    pub(super) fn padded_width(&self) -> usize {
        self.padded.shape()[1]
    }
}

/// What [`adjust`] applies to logits. Each has a row for each of theirs.
#[derive(Default)]
pub(super) struct Adjustments {
    pub marks: Option<Tensor<f32>>,
    pub offsets: Option<Tensor<f32>>,
    /// A bit for each token, and whether the row is masked at all.
    pub masks: Option<(Tensor<i32>, Tensor<i32>)>,
}

/// Logits once they are adjusted, and the best of them.
pub struct Scores {
    device: Device,
    scores: Tensor<f32>,
    peaks: Tensor<f32>,
    groups: Tensor<i32>,
    best_scores: Tensor<f32>,
    best_tokens: Tensor<i32>,
    final_scores: Tensor<f32>,
    final_tokens: Tensor<i32>,
}

impl Scores {
    pub fn new(device: &Device, logits: &Logits) -> Result<Self> {
        let (rows, width) = (logits.capacity(), logits.padded_width());
        Ok(Self {
            device: device.clone(),
            scores: device.zeros(&[rows, width])?,
            peaks: device.zeros(&[rows, width / GROUP_WIDTH])?,
            groups: device.zeros(&[rows, width.min(SAMPLE_MAX) / GROUP_WIDTH])?,
            best_scores: device.zeros(&[rows, width.min(SAMPLE_MAX)])?,
            best_tokens: device.zeros(&[rows, width.min(SAMPLE_MAX)])?,
            final_scores: device.zeros(&[rows, MOST_FINALISTS])?,
            final_tokens: device.zeros(&[rows, MOST_FINALISTS])?,
        })
    }

    /// Every token's score.
    pub(super) fn adjust(
        &self,
        logits: &Logits,
        Adjustments { marks, offsets, masks }: Adjustments,
    ) -> Result<Tensor<f32>> {
        let (rows, vocabulary) = (0..logits.capacity(), logits.vocabulary as i32);
        let (scores, peaks) = (self.scores.slice(0, rows.clone())?, &mut self.peaks.slice(0, rows)?);
        let grouped = |rows: Option<Tensor<f32>>| rows.as_ref().map(in_groups).transpose();
        let (mut marks, mut offsets, (masks, is_masked)) = (grouped(marks)?, grouped(offsets)?, masks.unzip());
        let (marks, offsets, masks, is_masked) = (marks.as_mut(), offsets.as_mut(), masks.as_ref(), is_masked.as_ref());
        let (out, logits) = (&mut in_groups(&scores)?, &in_groups(&logits.padded)?);
        adjust(&self.device, out, peaks, logits, marks, offsets, masks, is_masked, vocabulary)?;
        Ok(scores)
    }

    /// The scores and the tokens of the `count` best groups, for each of the `rows` that were last adjusted.
    pub(super) fn shortlist(&self, rows: usize, count: usize) -> Result<(Tensor<f32>, Tensor<i32>)> {
        let (all, peaks) = (&in_groups(&self.scores.slice(0, 0..rows)?)?, &self.peaks.slice(0, 0..rows)?);
        let best = self.best_scores.slice(0, 0..rows)?.slice(1, 0..count * GROUP_WIDTH)?;
        let tokens = self.best_tokens.slice(0, 0..rows)?.slice(1, 0..count * GROUP_WIDTH)?;
        if rows * peaks.shape()[1] <= FEW_VALUES {
            rank_groups(&self.device, &mut in_groups(&best)?, &mut in_groups(&tokens)?, all, peaks, peaks)?;
        } else {
            let groups = &mut self.groups.slice(0, 0..rows)?.slice(1, 0..count)?;
            best_groups(&self.device, groups, peaks, count as i32)?;
            take_groups(&self.device, &mut in_groups(&best)?, &mut in_groups(&tokens)?, all, groups)?;
        }
        Ok((best, tokens))
    }

    /// The [`shortlist`](Self::shortlist), cut to its `count` best scores where that costs less than it saves in
    /// two searches.
    pub(super) fn finalists(&self, rows: usize, count: usize) -> Result<(Tensor<f32>, Tensor<i32>)> {
        let (scores, tokens) = self.shortlist(rows, count)?;
        if !self.device.is_gpu() || count > MOST_FINALISTS || rows * count * GROUP_WIDTH > FEW_VALUES {
            return Ok((scores, tokens));
        }
        let mut best = self.final_scores.slice(0, 0..rows)?.slice(1, 0..count)?;
        let mut best_tokens = self.final_tokens.slice(0, 0..rows)?.slice(1, 0..count)?;
        rank_scores(&self.device, &mut best, &mut best_tokens, &scores, &tokens, &scores)?;
        Ok((best, best_tokens))
    }
}

/// Padding never adds a part, because the longest part is a whole number of groups.
fn parts(length: usize) -> usize {
    length.div_ceil(SAMPLE_MAX)
}

fn in_groups<E: Element>(rows: &Tensor<E>) -> Result<Tensor<E>> {
    rows.split(1, [rows.shape()[1] / GROUP_WIDTH, GROUP_WIDTH])
}

pub(super) fn in_parts<E: Element>(rows: &Tensor<E>) -> Result<Tensor<E>> {
    let length = rows.shape()[1];
    rows.split(1, [parts(length), length / parts(length)])
}
