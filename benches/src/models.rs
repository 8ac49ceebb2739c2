//! Checks and times one pass through a model with random weights, in the code that `tilegpt generate` runs.
//!
//! Prefill and decode reach the same logits through different kernels, so each case is checked against another pass.

use std::time::Duration;

use anyhow::{Result, ensure};
use tile_runtime::Device;
use tilegpt::engine::{Gpt2Config, LlamaConfig, RandomWeights, Sampling, Session, Slots, Transformer, f16};

use crate::subject::{Side, Subject};
use crate::timing::{Method, Replay, replay_of};
use crate::work::{Family, Model, ModelWork, Pass};

const POSITIONS: usize = 1024;
const SAMPLING: Sampling = Sampling { temperature: 0.8, top_k: 50, top_p: 0.95, ..Sampling::GREEDY };
/// On the norm of the difference between two passes' logits, over theirs. Each rounds to f16 in every layer.
const TOLERANCE: f32 = 1e-2;

pub struct ModelBench {
    device: Device,
    method: Method,
    work: ModelWork,
    model: Transformer<f16>,
    weight_bytes: usize,
}

impl Subject for ModelBench {
    fn replay(&mut self, _: Side) -> Result<Replay> {
        match self.work.kind {
            Pass::Decode => self.decode(),
            Pass::Prefill => self.prefill(),
            Pass::Forward => self.forward(),
        }
    }

    fn weight_bytes(&self) -> Option<usize> {
        Some(self.weight_bytes)
    }
}

impl ModelBench {
    pub fn new(device: &Device, work: ModelWork, method: Method) -> Result<Self> {
        let Model { family, layers, heads, key_heads, width, inner, vocabulary } = work.model;
        let blueprint = match family {
            Family::Gpt2 => Gpt2Config::new(layers, heads, width, vocabulary, POSITIONS).blueprint(),
            Family::Llama => {
                let options = LlamaConfig { head_width: width / heads, tied_head: true, ..LlamaConfig::LLAMA };
                LlamaConfig { layers, heads, key_heads, width, inner, vocabulary, ..options }.blueprint()
            }
        }?;
        let bytes_before = device.allocated_bytes();
        let model = Transformer::load(device, &blueprint, work.dtype, &RandomWeights { seed: rand::random() })?;
        Ok(Self { device: device.clone(), method, work, model, weight_bytes: device.allocated_bytes() - bytes_before })
    }

    /// Each step sees one more position than the last, so a replay starts half its steps short of the case's context.
    fn decode(&self) -> Result<Replay> {
        let steps = self.method.launches;
        let mut sequences = self.random_prompts(self.work.context - steps / 2);
        let start = sequences[0].len();
        let mut session = self.session(&sequences, start + steps)?;
        let (burst, bursts) = (session.capture_burst()?, steps.div_ceil(session.burst_steps()));

        session.prefill()?;
        let mut picks = session.latest_tokens()?;
        for _ in 0..bursts {
            burst.replay()?;
            picks.extend(session.tokens()?);
        }
        // Every pick but the last has been fed back in.
        for step in picks.chunks(self.work.batch).take(picks.len() / self.work.batch - 1) {
            sequences.iter_mut().zip(step).for_each(|(sequence, &token)| sequence.push(token));
        }
        self.check(&session, &self.prefilled_logits(&sequences)?)?;

        let steps_run = bursts * session.burst_steps();
        Ok(Box::new(move || {
            session.set_position(start)?;
            let elapsed = (0..bursts).map(|_| burst.time()).sum::<Result<Duration, _>>()?;
            Ok(elapsed * steps as u32 / steps_run as u32)
        }))
    }

    fn prefill(&self) -> Result<Replay> {
        let prompts = self.random_prompts(self.work.context);
        let mut session = self.session(&prompts, self.work.context)?;
        let graph = self.device.capture(|| (0..self.method.launches).try_for_each(|_| session.prefill()))?;
        graph.replay()?;

        // The same prompts again, with their last tokens on top of a cache of the rest.
        let split = self.work.context - 1;
        let heads: Vec<_> = prompts.iter().map(|prompt| prompt[..split].to_vec()).collect();
        let mut in_two_parts = self.session(&heads, self.work.context)?;
        in_two_parts.prefill()?;
        in_two_parts.set_prompt(split, &prompts.iter().map(|prompt| prompt[split]).collect::<Vec<_>>())?;
        in_two_parts.prefill()?;
        self.check(&session, &in_two_parts.logits()?)?;

        Ok(replay_of(graph))
    }

    /// The logits are f16, as the peers' are.
    fn forward(&self) -> Result<Replay> {
        let ModelWork { batch, context, model: Model { vocabulary, .. }, .. } = self.work;
        let prompts = self.random_prompts(context);
        let mut session = self.session(&prompts, context)?;
        let mut logits = self.device.zeros::<f16>(&[batch * context, vocabulary])?;
        let graph = self.device.capture(|| (0..self.method.launches).try_for_each(|_| session.forward(&mut logits)))?;
        graph.replay()?;

        let last_rows = logits.split(0, [batch, context])?.select(1, context - 1)?.to_vec()?;
        agree(&last_rows.into_iter().map(f16::to_f32).collect::<Vec<_>>(), &self.prefilled_logits(&prompts)?)?;
        Ok(replay_of(graph))
    }

    fn sampling(&self) -> Sampling {
        if self.work.sampled { SAMPLING } else { Sampling::GREEDY }
    }

    fn random_prompts(&self, length: usize) -> Vec<Vec<i32>> {
        let prompt = || (0..length).map(|_| rand::random_range(0..self.work.model.vocabulary as i32)).collect();
        (0..self.work.batch).map(|_| prompt()).collect()
    }

    fn session(&self, prompts: &[Vec<i32>], capacity: usize) -> Result<Session<f16>> {
        let mut session = Session::new(&self.model, prompts.len(), prompts[0].len(), capacity)?;
        session.set_sampling(self.sampling())?;
        session.set_prompt(0, &prompts.concat())?;
        Ok(session)
    }

    fn prefilled_logits(&self, prompts: &[Vec<i32>]) -> Result<Vec<f32>> {
        let mut session = self.session(prompts, prompts[0].len())?;
        session.prefill()?;
        Ok(session.logits()?)
    }

    /// The session's logits must be the expected ones, and each of its picks among the best of them.
    fn check(&self, session: &Session<f16>, expected: &[f32]) -> Result<()> {
        let logits = session.logits()?;
        agree(&logits, expected)?;
        for (row, token) in logits.chunks(self.work.model.vocabulary).zip(session.latest_tokens()?) {
            let picked = usize::try_from(token).ok().and_then(|token| row.get(token));
            let better = picked.map(|picked| row.iter().filter(|&logit| logit > picked).count());
            let allowed = self.sampling().top_k.max(1);
            ensure!(better.is_some_and(|better| better < allowed), "{token} is not among the best {allowed} tokens");
        }
        Ok(())
    }
}

fn agree(logits: &[f32], expected: &[f32]) -> Result<()> {
    let error: f32 = logits.iter().zip(expected).map(|(logit, expected)| (logit - expected).powi(2)).sum();
    let relative = (error / expected.iter().map(|expected| expected.powi(2)).sum::<f32>()).sqrt();
    ensure!(relative < TOLERANCE, "the logits differ from another pass's by {relative:.1e} of their norm");
    Ok(())
}
