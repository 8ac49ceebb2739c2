//! The cases that are one pass over whole prompts, and are timed in a graph as their peers are.

use gpu_kernels::PAGE_SIZE;
use gpu_kernels::engine::likeliest;
use tilegpt::internals::{Activations, Batch, Inputs, KvCache, Report, Request, Span, f16};

use super::{ModelBench, Result, agree, answers, check_pick, prefilled_logits, random_tokens};
use crate::timing::{Replay, replay_of};
use crate::work::ModelWork;

/// Random prompts on the device, with pages of their own.
struct Prompts {
    tokens: Vec<Vec<u32>>,
    all: Batch,
    last: Batch,
    cache: KvCache<f16>,
    activations: Activations<f16>,
}

impl ModelBench<ModelWork> {
    /// The launches of the engine's step for prompts.
    pub(super) fn prefill(&self) -> Result<Replay> {
        let (Self { device, model, work: ModelWork { batch, .. }, .. }, vocabulary) = (self, self.model.vocabulary());
        let Prompts { tokens, all, last, cache, activations: a } = &mut self.random_prompts()?;
        let (tops, logits) = (&mut Activations::new(model, *batch)?, &mut device.zeros(&[*batch, vocabulary])?);
        let picks = &mut device.zeros(&[*batch])?;
        let graph = device.capture(|| {
            (0..self.method.launches).try_for_each(|_| {
                model.prefill(cache, all, a)?;
                model.take_last(all, a, tops)?;
                model.top_layer(cache, last, tops)?;
                model.logits(logits, tops)?;
                likeliest(device, picks, logits)
            })
        })?;
        graph.replay()?;

        let logits = logits.to_vec()?;
        for (logits, pick) in logits.chunks(vocabulary).zip(picks.to_vec()?) {
            check_pick(logits, pick.cast_unsigned(), 1, 0.0)?;
        }
        // The same prompts again, with their last pages on top of a cache of the rest.
        let requests =
            tokens.iter().map(|prompt| Request { report: Report::Logits, ..Request::greedy(prompt.clone(), 1) });
        answers(&self.engine, requests.clone())?;
        agree(
            self.work.model,
            &logits,
            &Vec::from_iter(answers(&self.engine, requests)?.into_iter().flat_map(|answer| answer.logits)),
        )?;
        Ok(replay_of(graph))
    }

    /// The logits are f16, as the peers' are.
    pub(super) fn forward(&self) -> Result<Replay> {
        let Self { device, model, work: ModelWork { batch, context, .. }, .. } = self;
        let Prompts { tokens, all, cache, mut activations, .. } = self.random_prompts()?;
        let (a, logits) = (&mut activations, &mut device.zeros::<f16>(&[batch * context, model.vocabulary()])?);
        let mut pass = |_| model.forward(&cache, &all, a).and_then(|()| model.logits_as(logits, a));
        let graph = device.capture(|| (0..self.method.launches).try_for_each(&mut pass))?;
        graph.replay()?;

        let last_rows = logits.split(0, [*batch, *context])?.select(1, context - 1)?.to_vec()?;
        agree(
            self.work.model,
            &Vec::from_iter(last_rows.into_iter().map(f16::to_f32)),
            &prefilled_logits(&self.engine, tokens)?,
        )?;
        Ok(replay_of(graph))
    }

    /// The mean count of experts that a layer uses for the last tokens of these sequences, if it has any to sort by.
    pub(super) fn experts_for(&self, sequences: &[Vec<u32>]) -> Result<Option<f64>> {
        if self.work.model.experts == 1 || sequences.len() == 1 {
            return Ok(None);
        }
        let Prompts { all, last, cache, mut activations, .. } = self.prompts(sequences.concat())?;
        let step = &mut Activations::new(&self.model, sequences.len())?;
        self.model.forward(&cache, &all, &mut activations)?;
        self.model.forward(&cache, &last, step)?;
        let counts = step.expert_counts().map(|counts| counts.to_vec()).transpose()?.unwrap_or_default();
        Ok(Some(counts.iter().filter(|&&count| count > 0).count() as f64 / self.work.model.layers as f64))
    }

    fn random_prompts(&self) -> Result<Prompts> {
        self.prompts(random_tokens(self.work.model.vocabulary, self.work.batch * self.work.context))
    }

    /// The batch's prompts are as long as each other, and lie end to end in `tokens`.
    fn prompts(&self, tokens: Vec<u32>) -> Result<Prompts> {
        let (batch, context) = (self.work.batch, tokens.len() / self.work.batch);
        let each = context.div_ceil(PAGE_SIZE);
        let signed = Vec::from_iter(tokens.iter().map(|token| token.cast_signed()));
        let pages = Vec::from_iter(0..(batch * each) as i32);
        let sequences = signed.chunks(context).zip(pages.chunks(each));
        let from = |start| {
            Vec::from_iter(sequences.clone().map(|(all, pages)| Span {
                tokens: &all[start..],
                start,
                pages,
                rope_length: context,
            }))
        };
        let mut inputs = Inputs::new(&self.device, 2, signed.len(), batch, each)?;
        let mut batches = inputs.write(&[from(0), from(context - 1)], batch)?;
        Ok(Prompts {
            tokens: tokens.chunks(context).map(<[u32]>::to_vec).collect(),
            all: batches.remove(0),
            last: batches.remove(0),
            cache: KvCache::new(&self.model, pages.len())?,
            activations: Activations::new(&self.model, signed.len())?,
        })
    }
}
