//! Any pick but the plain greedy one: penalties, biases and masks, and then a draw.

use gpu_kernels::GROUP_WIDTH;
use gpu_kernels::engine::{add_biases, add_seen, draw, mark_seen};
use tile_runtime::{Device, Result, Tensor};

use super::options::{Integer, Options, Real};
use super::scores::{Adjustments, in_parts};
use super::{Logits, Scores, Stages, made};
use crate::engine::plan::Chunk;
use crate::model::Batch;

/// The most masks in one write. A much longer write would wait for the step that is running.
const MASKS_AT_ONCE: usize = 64;

pub(super) struct Draws {
    device: Device,
    options: Options,
    /// One row that counts from 0: the tokens of the scores.
    tokens: Tensor<i32>,
    /// A row over the vocabulary for each sequence. The first two are all zeros between steps.
    marks: Option<Tensor<f32>>,
    offsets: Option<Tensor<f32>>,
    masks: Option<Tensor<i32>>,
}

impl Draws {
    pub fn new(device: &Device, logits: &Logits) -> Result<Self> {
        let (options, width) = (Options::new(device, logits.capacity())?, logits.padded_width());
        let tokens = device.tensor(&[width], &Vec::from_iter(0..width as i32))?;
        Ok(Self { device: device.clone(), options, tokens, marks: None, offsets: None, masks: None })
    }

    pub fn prepare(&mut self, chunks: &[Chunk], stages: Stages, logits: &Logits) -> Result<()> {
        let (device, rows, width) = (&self.device, logits.capacity(), logits.padded_width());
        if stages.penalises_repetition {
            made(&mut self.marks, || device.zeros(&[rows, width]))?;
        }
        if stages.offsets() {
            made(&mut self.offsets, || device.zeros(&[rows, width]))?;
        }
        if stages.masks {
            write_masks(made(&mut self.masks, || device.zeros(&[rows, width / GROUP_WIDTH]))?, chunks)?;
        }
        self.options.write(device, chunks, logits.vocabulary)
    }

    pub fn draw(
        &self,
        picks: &mut Tensor<i32>,
        logits: &Logits,
        scores: &Scores,
        stages: Stages,
        batch: &Batch,
        history: &Tensor<i32>,
    ) -> Result<()> {
        let (options, rows) = (&self.options, batch.sequences());
        let all = scores.adjust(logits, self.adjustments(stages, batch, history)?)?;
        let (scores, tokens) = match stages.shortlist {
            Some(count) if stages.cuts_k && stages.cuts_p => scores.finalists(rows, count)?,
            Some(count) => scores.shortlist(rows, count)?,
            None => (all, self.tokens.broadcast(0, rows)?),
        };
        let (scores, tokens) = (&in_parts(&scores)?, &in_parts(&tokens)?);
        let (seeds, temperatures) = (&options.integer(Integer::Seed, rows)?, &options.real(Real::Temperature, rows)?);
        let top_k = stages.cuts_k.then(|| options.integer(Integer::TopK, rows)).transpose()?;
        let top_p = stages.cuts_p.then(|| options.real(Real::TopP, rows)).transpose()?;
        let min_p = stages.cuts_min_p.then(|| options.real(Real::MinP, rows)).transpose()?;
        let (top_k, top_p, min_p) = (top_k.as_ref(), top_p.as_ref(), min_p.as_ref());
        draw(&self.device, picks, scores, tokens, seeds, &batch.lengths, temperatures, top_k, top_p, min_p)
    }

    /// Launches the spreading of penalties and biases over the vocabulary.
    fn adjustments(&self, stages: Stages, batch: &Batch, history: &Tensor<i32>) -> Result<Adjustments> {
        let (Self { device, options, .. }, Batch { table, lengths, .. }, rows) = (self, batch, batch.sequences());
        let mut adjustments = Adjustments::default();
        if let Some(marks) = self.marks.as_ref().filter(|_| stages.penalises_repetition) {
            let marks = adjustments.marks.insert(marks.slice(0, 0..rows)?);
            mark_seen(device, marks, &options.real(Real::Repetition, rows)?, None, history, table, lengths)?;
        }
        if let Some(offsets) = self.offsets.as_ref().filter(|_| stages.offsets()) {
            let offsets = adjustments.offsets.insert(offsets.slice(0, 0..rows)?);
            let first = &options.integer(Integer::PromptLength, rows)?;
            // This one stores, so it comes before those that add.
            if stages.penalises_presence {
                mark_seen(device, offsets, &options.real(Real::Presence, rows)?, Some(first), history, table, lengths)?;
            }
            if stages.penalises_frequency {
                add_seen(device, offsets, &options.real(Real::Frequency, rows)?, first, history, table, lengths)?;
            }
            if let Some((biases, tokens)) = options.biases.as_ref().filter(|_| stages.biases) {
                add_biases(device, offsets, &biases.slice(0, 0..rows)?, &tokens.slice(0, 0..rows)?)?;
            }
        }
        if let Some(masks) = self.masks.as_ref().filter(|_| stages.masks) {
            adjustments.masks = Some((masks.slice(0, 0..rows)?, options.integer(Integer::IsMasked, rows)?));
        }
        Ok(adjustments)
    }
}

/// Writes the rows of the chunks that have a mask, with neighbours in one write.
fn write_masks(masks: &Tensor<i32>, chunks: &[Chunk]) -> Result<()> {
    let masked = Vec::from_iter(chunks.iter().enumerate().filter_map(|(row, chunk)| Some((row, chunk.mask.as_ref()?))));
    for run in masked.chunk_by(|a, b| a.0 + 1 == b.0).flat_map(|run| run.chunks(MASKS_AT_ONCE)) {
        let mut words = Vec::with_capacity(run.len() * masks.shape()[1]);
        for (count, (_, mask)) in (1..).zip(run) {
            words.extend_from_slice(mask);
            words.resize(count * masks.shape()[1], 0);
        }
        masks.slice(0, run[0].0..run[0].0 + run.len())?.write(&words)?;
    }
    Ok(())
}
