//! From logits to tokens, on the device.
//!
//! Rows over the vocabulary are padded with minus infinity, so that they divide into groups and into parts.

use std::ops::Range;

use gpu_kernels::{GROUP_WIDTH, SAMPLE_MAX, argmax, penalise, rank, sample, shortlist};
use tile_dsl::Element;
use tile_runtime::{Device, Tensor};

use crate::error::Result;
use crate::sampling::Sampling;

/// Every distribution is uniform by this temperature. Far above it, the reciprocal would be flushed to zero.
const MAX_TEMPERATURE: f32 = 1e30;

/// A batch's logits, and all that choosing from them takes.
pub(super) struct Sampler {
    device: Device,
    sampling: Sampling,
    vocabulary: usize,
    logits: Tensor<f32>,
    /// `None` if the logits' maximum is all that is wanted.
    scores: Option<Scores>,
    /// `None` if the choice is not random.
    candidates: Option<Candidates>,
}

/// One choice for each of some slots. The tensors have only those slots.
pub(super) struct Choice<'a> {
    pub slots: Range<usize>,
    pub picked: &'a mut Tensor<i32>,
    /// The tokens that the logits follow.
    pub latest: &'a Tensor<i32>,
    pub position: &'a mut Tensor<i32>,
    /// What to add to `position`, to make it that of the picked token.
    pub advance: i32,
}

struct Scores {
    all: Tensor<f32>,
    peaks: Tensor<f32>,
    /// 1 for each token of the sequence, if there is a penalty.
    seen: Option<Tensor<i32>>,
}

/// What a draw is made from: the best groups' scores, or all.
struct Candidates {
    /// Each group's rank, if only the best are taken.
    ranks: Option<Tensor<i32>>,
    scores: Tensor<f32>,
    tokens: Tensor<i32>,
    seeds: Tensor<i32>,
}

impl Sampler {
    /// A greedy sampler.
    pub fn new(device: &Device, batch: usize, vocabulary: usize) -> Result<Self> {
        let padded = vocabulary.next_multiple_of(parts(vocabulary) * GROUP_WIDTH);
        let logits = device.zeros(&[batch, padded])?;
        logits.slice(1, vocabulary..padded)?.write(&vec![f32::NEG_INFINITY; batch * (padded - vocabulary)])?;
        Ok(Self {
            device: device.clone(),
            sampling: Sampling::GREEDY,
            vocabulary,
            logits,
            scores: None,
            candidates: None,
        })
    }

    /// (batch, vocabulary), for the head to write.
    pub fn logits(&self) -> Result<Tensor<f32>> {
        Ok(self.logits.slice(1, 0..self.vocabulary)?)
    }

    pub fn configure(&mut self, sampling: Sampling) -> Result<()> {
        let (device, shape) = (&self.device, self.logits.shape());
        let penalised = sampling.repetition_penalty != 1.0;
        let (mut scores, mut candidates) = (None, None);
        if penalised || sampling.is_random() {
            let (all, peaks) = (device.zeros(shape)?, device.zeros(&[shape[0], shape[1] / GROUP_WIDTH])?);
            candidates = sampling.is_random().then(|| Candidates::new(device, &all, sampling.top_k)).transpose()?;
            scores = Some(Scores { all, peaks, seen: penalised.then(|| device.zeros(shape)).transpose()? });
        }
        (self.sampling, self.scores, self.candidates) = (sampling, scores, candidates);
        Ok(())
    }

    /// Replaces what a slot remembers of its sequence.
    pub fn reset(&mut self, slot: usize, tokens: &[u32], seed: u64) -> Result<()> {
        if let Some(Scores { seen: Some(seen), .. }) = &self.scores {
            let mut marks = vec![0; seen.shape()[1]];
            for &token in tokens.iter().filter(|&&token| (token as usize) < self.vocabulary) {
                marks[token as usize] = 1;
            }
            seen.select(0, slot)?.write(&marks)?;
        }
        if let Some(Candidates { seeds, .. }) = &self.candidates {
            let folded = (seed as u32).wrapping_add(((seed >> 32) as u32).wrapping_mul(0x9e37_79b9));
            seeds.slice(0, slot..slot + 1)?.write(&[folded.cast_signed()])?;
        }
        Ok(())
    }

    /// Launches a choice.
    pub fn pick(&self, choice: Choice) -> Result<()> {
        let (device, Choice { slots, picked, latest, position, advance }) = (&self.device, choice);
        let Sampling { temperature, top_k, top_p, repetition_penalty } = self.sampling;
        let mut row = self.logits()?.slice(0, slots.clone())?;
        if let Some(Scores { all, peaks, seen }) = &self.scores {
            let (mut scores, mut peaks) = (in_groups(all, &slots)?, peaks.slice(0, slots.clone())?);
            let mut seen = seen.as_ref().map(|seen| in_groups(seen, &slots)).transpose()?;
            let logits = in_groups(&self.logits, &slots)?;
            penalise(device, &mut scores, &mut peaks, &logits, seen.as_mut(), latest, repetition_penalty)?;
            if let Some(candidates) = &self.candidates {
                let (scores, tokens) = candidates.gather(device, &slots, &scores, &peaks)?;
                let (seeds, temperature) = (candidates.seeds.slice(0, slots)?, temperature.min(MAX_TEMPERATURE));
                let top_k = if top_k < self.vocabulary { top_k as i32 } else { 0 };
                return Ok(sample(
                    device,
                    picked,
                    &scores,
                    &tokens,
                    &seeds,
                    position,
                    advance,
                    temperature,
                    top_k,
                    top_p,
                )?);
            }
            row = all.slice(0, slots)?;
        }
        Ok(argmax(device, picked, &row, (advance != 0).then_some(position), advance)?)
    }
}

impl Candidates {
    fn new(device: &Device, all: &Tensor<f32>, top_k: usize) -> Result<Self> {
        let (batch, padded) = (all.shape()[0], all.shape()[1]);
        let (seeds, length) = (device.zeros(&[batch])?, top_k.saturating_mul(GROUP_WIDTH));
        if (1..=SAMPLE_MAX.min(padded)).contains(&length) {
            let ranks = Some(device.zeros(&[batch, padded / GROUP_WIDTH])?);
            return Ok(Self {
                ranks,
                scores: device.zeros(&[batch, length])?,
                tokens: device.zeros(&[batch, length])?,
                seeds,
            });
        }
        let tokens: Vec<i32> = (0..batch).flat_map(|_| 0..padded as i32).collect();
        Ok(Self { ranks: None, scores: all.clone(), tokens: device.tensor(&[batch, padded], &tokens)?, seeds })
    }

    /// Launches the shortlist, if there is one, and returns the candidates' scores and tokens in parts.
    fn gather(
        &self,
        device: &Device,
        slots: &Range<usize>,
        scores: &Tensor<f32>,
        peaks: &Tensor<f32>,
    ) -> Result<(Tensor<f32>, Tensor<i32>)> {
        if let Some(ranks) = &self.ranks {
            let mut ranks = ranks.slice(0, slots.clone())?;
            rank(device, &mut ranks, peaks, peaks)?;
            shortlist(
                device,
                &mut in_groups(&self.scores, slots)?,
                &mut in_groups(&self.tokens, slots)?,
                scores,
                &ranks,
            )?;
        }
        Ok((in_parts(&self.scores, slots)?, in_parts(&self.tokens, slots)?))
    }
}

/// Padding never adds a part, because the longest part is a whole number of groups.
fn parts(length: usize) -> usize {
    length.div_ceil(SAMPLE_MAX)
}

fn in_groups<E: Element>(rows: &Tensor<E>, slots: &Range<usize>) -> Result<Tensor<E>> {
    Ok(rows.slice(0, slots.clone())?.split(1, [rows.shape()[1] / GROUP_WIDTH, GROUP_WIDTH])?)
}

fn in_parts<E: Element>(rows: &Tensor<E>, slots: &Range<usize>) -> Result<Tensor<E>> {
    let length = rows.shape()[1];
    Ok(rows.slice(0, slots.clone())?.split(1, [parts(length), length / parts(length)])?)
}
