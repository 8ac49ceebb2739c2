//! From logits to tokens, on the device. Each sequence has its own options, which are a row of data there.
//!
//! Rows over the vocabulary are padded, so that they divide into groups and into parts.

use gpu_kernels::engine::{adjust, best_groups, draw, likeliest, mark_seen, take_groups};
use gpu_kernels::{GROUP_WIDTH, SAMPLE_MAX, rank, shortlist};
use tile_dsl::Element;
use tile_runtime::{Device, Result, Tensor};

use super::Sampling;
use crate::model::Batch;

/// Every distribution is uniform by this temperature. Far above it, the reciprocal would be flushed to zero.
const MAX_TEMPERATURE: f32 = 1e30;
/// A shortlist's groups are a multiple of this, so that few graphs serve every top-k.
const SHORTLIST_GRAIN: usize = 16;

/// With up to this many groups in all, comparing every pair of a row's takes less time than a search's many rounds.
const FEW_GROUPS: usize = 8192;

/// The launches that a batch's options call for. With none of these, it takes the likeliest tokens in one.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(super) struct Stages {
    draws: bool,
    penalises: bool,
    /// If every sequence's candidates lie in the groups with the highest peaks, how many groups that takes.
    shortlist: Option<usize>,
    cuts_k: bool,
    cuts_p: bool,
}

/// A batch's logits, and all that choosing from them takes.
pub(super) struct Sampler {
    device: Device,
    vocabulary: usize,
    logits: Tensor<f32>,
    /// Made when a batch first needs it.
    draws: Option<Draws>,
}

/// Each of these has a row for each sequence, or in the options, a column.
struct Draws {
    /// Temperatures, top-p and penalties.
    reals: Tensor<f32>,
    /// Seeds and top-k.
    integers: Tensor<i32>,
    /// What those two hold.
    written: Vec<(Sampling, u64)>,
    marks: Tensor<f32>,
    scores: Tensor<f32>,
    peaks: Tensor<f32>,
    /// One row that counts from 0: the tokens of the scores.
    tokens: Tensor<i32>,
    /// The best groups, or each group's rank.
    groups: Tensor<i32>,
    best_scores: Tensor<f32>,
    best_tokens: Tensor<i32>,
}

impl Sampler {
    pub fn new(device: &Device, rows: usize, vocabulary: usize) -> Result<Self> {
        let logits = device.zeros(&[rows, vocabulary.next_multiple_of(parts(vocabulary) * GROUP_WIDTH)])?;
        Ok(Self { device: device.clone(), vocabulary, logits, draws: None })
    }

    /// (rows, vocabulary), for the head to write.
    pub fn logits(&self, rows: usize) -> Result<Tensor<f32>> {
        self.logits.slice(0, 0..rows)?.slice(1, 0..self.vocabulary)
    }

    /// Sends each sequence's options and seed to the device, unless they are there or not needed.
    pub fn prepare(&mut self, options: Vec<(Sampling, u64)>) -> Result<Stages> {
        let any = |test: fn(&Sampling) -> bool| options.iter().any(|(sampling, _)| test(sampling));
        let penalises = any(|sampling| sampling.repetition_penalty != 1.0);
        if !penalises && !any(Sampling::is_random) {
            return Ok(Stages::default());
        }
        let top_k = |sampling: &Sampling| match sampling.top_k {
            _ if !sampling.is_random() => 1,
            top_k if (1..self.vocabulary).contains(&top_k) => top_k,
            _ => self.vocabulary,
        };
        let most = options.iter().map(|(sampling, _)| top_k(sampling)).fold(1, usize::max);
        let fits = |groups: &usize| groups * GROUP_WIDTH <= SAMPLE_MAX.min(self.logits.shape()[1]);
        let stages = Stages {
            draws: true,
            penalises,
            shortlist: Some(most.next_multiple_of(SHORTLIST_GRAIN)).filter(fits),
            cuts_k: any(|sampling| sampling.is_random() && sampling.top_k > 0),
            cuts_p: any(|sampling| sampling.is_random() && sampling.top_p < 1.0),
        };

        let draws = match &mut self.draws {
            Some(draws) => draws,
            none => none.insert(Draws::new(&self.device, self.logits.shape())?),
        };
        if draws.written != options {
            let temperature = |s: &Sampling| if s.is_random() { s.temperature.min(MAX_TEMPERATURE) } else { 0.0 };
            let reals: [&dyn Fn(&Sampling) -> f32; 3] = [&temperature, &|s| s.top_p, &|s| s.repetition_penalty];
            let reals = reals.iter().flat_map(|field| options.iter().map(move |(sampling, _)| field(sampling)));
            let seeds = options.iter().map(|&(_, seed)| folded(seed));
            let integers = seeds.chain(options.iter().map(|(sampling, _)| top_k(sampling) as i32));
            draws.reals.slice(1, 0..options.len())?.write(&reals.collect::<Vec<_>>())?;
            draws.integers.slice(1, 0..options.len())?.write(&integers.collect::<Vec<_>>())?;
            draws.written = options;
        }
        Ok(stages)
    }

    /// Launches the choice of each sequence's next token. `history` has the token in each slot of the cache.
    pub fn pick(&self, picks: &mut Tensor<i32>, stages: Stages, batch: &Batch, history: &Tensor<i32>) -> Result<()> {
        let (device, rows) = (&self.device, batch.sequences());
        let Some(draws) = self.draws.as_ref().filter(|_| stages.draws) else {
            return likeliest(device, picks, &self.logits(rows)?);
        };
        let (reals, integers) = (draws.reals.slice(1, 0..rows)?, draws.integers.slice(1, 0..rows)?);
        let (scores, peaks) = (draws.scores.slice(0, 0..rows)?, &mut draws.peaks.slice(0, 0..rows)?);
        let mut marks = stages.penalises.then(|| draws.marks.slice(0, 0..rows)).transpose()?;
        if let Some(marks) = &mut marks {
            mark_seen(device, marks, &reals.select(0, 2)?, history, &batch.table, &batch.lengths)?;
        }
        let (logits, mut marks) = (self.logits.slice(0, 0..rows)?, marks.as_ref().map(in_groups).transpose()?);
        adjust(device, &mut in_groups(&scores)?, peaks, &in_groups(&logits)?, marks.as_mut(), self.vocabulary as i32)?;

        let (scores, tokens) = match stages.shortlist {
            Some(count) => draws.shortlist(device, &scores, peaks, count)?,
            None => (scores, draws.tokens.broadcast(0, rows)?),
        };
        let (scores, tokens, seeds) = (in_parts(&scores)?, in_parts(&tokens)?, integers.select(0, 0)?);
        let (temperatures, top_k, top_p) = (reals.select(0, 0)?, integers.select(0, 1)?, reals.select(0, 1)?);
        let (top_k, top_p) = (stages.cuts_k.then_some(&top_k), stages.cuts_p.then_some(&top_p));
        draw(device, picks, &scores, &tokens, &seeds, &batch.lengths, &temperatures, top_k, top_p)
    }
}

impl Draws {
    fn new(device: &Device, logits: &[usize]) -> Result<Self> {
        let (rows, padded, shortlist) = (logits[0], logits[1], logits[1].min(SAMPLE_MAX));
        Ok(Self {
            reals: device.zeros(&[3, rows])?,
            integers: device.zeros(&[2, rows])?,
            written: Vec::new(),
            marks: device.zeros(logits)?,
            scores: device.zeros(logits)?,
            peaks: device.zeros(&[rows, padded / GROUP_WIDTH])?,
            tokens: device.tensor(&[padded], &(0..padded as i32).collect::<Vec<_>>())?,
            groups: device.zeros(&[rows, padded / GROUP_WIDTH])?,
            best_scores: device.zeros(&[rows, shortlist])?,
            best_tokens: device.zeros(&[rows, shortlist])?,
        })
    }

    /// The scores and the tokens of each row's `count` best groups.
    fn shortlist(
        &self,
        device: &Device,
        scores: &Tensor<f32>,
        peaks: &Tensor<f32>,
        count: usize,
    ) -> Result<(Tensor<f32>, Tensor<i32>)> {
        let (rows, all) = (peaks.shape()[0], &in_groups(scores)?);
        let best = self.best_scores.slice(0, 0..rows)?.slice(1, 0..count * GROUP_WIDTH)?;
        let tokens = self.best_tokens.slice(0, 0..rows)?.slice(1, 0..count * GROUP_WIDTH)?;
        let groups = &mut self.groups.slice(0, 0..rows)?;
        if rows * peaks.shape()[1] <= FEW_GROUPS {
            rank(device, groups, peaks, peaks)?;
            shortlist(device, &mut in_groups(&best)?, &mut in_groups(&tokens)?, all, groups)?;
        } else {
            let groups = &mut groups.slice(1, 0..count)?;
            best_groups(device, groups, peaks, count as i32)?;
            take_groups(device, &mut in_groups(&best)?, &mut in_groups(&tokens)?, all, groups)?;
        }
        Ok((best, tokens))
    }
}

fn folded(seed: u64) -> i32 {
    (seed as u32).wrapping_add(((seed >> 32) as u32).wrapping_mul(0x9e37_79b9)).cast_signed()
}

/// Padding never adds a part, because the longest part is a whole number of groups.
fn parts(length: usize) -> usize {
    length.div_ceil(SAMPLE_MAX)
}

fn in_groups<E: Element>(rows: &Tensor<E>) -> Result<Tensor<E>> {
    rows.split(1, [rows.shape()[1] / GROUP_WIDTH, GROUP_WIDTH])
}

fn in_parts<E: Element>(rows: &Tensor<E>) -> Result<Tensor<E>> {
    let length = rows.shape()[1];
    rows.split(1, [parts(length), length / parts(length)])
}
