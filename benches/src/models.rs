//! Checks and times a model with random weights, in the code that `tilegpt generate` runs.
//!
//! Prefill and decode reach the same logits through different kernels, so each case is checked against another pass.

mod constrained;
mod passes;
mod served;

use anyhow::{Context, Result, ensure};
use tile_runtime::Device;
use tilegpt::internals::{
    Budget, Engine, Event, Gpt2Config, LlamaConfig, RandomWeights, Report, Request, Ticket, Transformer, f16,
};
use tilegpt::{Dtype, Error, Limits};

use crate::subject::{Side, Subject};
use crate::timing::{Method, Replay};
use crate::work::{Family, Model, ModelWork, Pass, Requests};

/// On the norm of the difference between two passes' logits, over theirs. Each rounds to f16 in every layer.
const TOLERANCE: f32 = 1e-2;

/// A model on its device, and what is to be done with it.
pub struct ModelBench<Work> {
    device: Device,
    method: Method,
    work: Work,
    model: Transformer<f16>,
    engine: Engine,
    weight_bytes: usize,
}

impl Subject for ModelBench<ModelWork> {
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

impl Subject for ModelBench<Requests> {
    fn replay(&mut self, _: Side) -> Result<Replay> {
        Ok(self.requests())
    }
}

impl<Work> ModelBench<Work> {
    pub fn new(device: &Device, model: Model, dtype: Dtype, work: Work, method: Method) -> Result<Self> {
        let Model { family, layers, heads, key_heads, width, inner, vocabulary, positions: context } = model;
        let blueprint = match family {
            Family::Gpt2 => Gpt2Config::new(layers, heads, width, vocabulary, context).blueprint(),
            Family::Llama | Family::Qwen2 => {
                let (head_width, qkv_bias) = (width / heads, family == Family::Qwen2);
                let options = LlamaConfig { head_width, qkv_bias, tied_head: true, ..LlamaConfig::LLAMA };
                LlamaConfig { layers, heads, key_heads, width, inner, vocabulary, context, ..options }.blueprint()
            }
        }?;
        let bytes_before = device.allocated_bytes();
        let model = Transformer::load(device, &blueprint, dtype, &RandomWeights { seed: rand::random() })?;
        let weight_bytes = device.allocated_bytes() - bytes_before;
        let engine = new_engine(&model)?;
        Ok(Self { device: device.clone(), method, work, model, engine, weight_bytes })
    }
}

fn new_engine(model: &Transformer<f16>) -> Result<Engine> {
    Ok(Engine::new(model, Budget::new(model, &Limits::default())?)?)
}

fn random_tokens(vocabulary: usize, length: usize) -> Vec<u32> {
    (0..length).map(|_| rand::random_range(0..vocabulary as u32)).collect()
}

/// What came of a request.
#[derive(Default)]
struct Answer {
    tokens: Vec<u32>,
    /// When each token came.
    times: Vec<std::time::Instant>,
    /// Those that the last token was picked from, if they were asked for.
    logits: Vec<f32>,
}

/// Submits all of the requests, and then runs them to their ends.
fn answers(engine: &Engine, requests: impl IntoIterator<Item = Request>) -> Result<Vec<Answer>> {
    let tickets: Vec<_> = requests.into_iter().map(|request| engine.submit(request)).collect();
    let answer = |ticket: Ticket| {
        let mut answer = Answer::default();
        for event in ticket {
            match event {
                Event::Token { token, at, .. } => _ = (answer.tokens.push(token), answer.times.push(at)),
                Event::Logits(logits) => answer.logits = logits,
                Event::Failed(fault) => return Err(Error::from(fault)).context("a request failed"),
                Event::Started { .. } | Event::Prompt(_) => {}
            }
        }
        Ok(answer)
    };
    tickets.into_iter().map(answer).collect()
}

/// The logits that follow each prompt, with none of it found in the cache.
fn prefilled_logits(engine: &Engine, prompts: impl IntoIterator<Item = Vec<u32>>) -> Result<Vec<f32>> {
    let request = |prompt| Request { shares_prefix: false, report: Report::Logits, ..Request::greedy(prompt, 1) };
    Ok(answers(engine, prompts.into_iter().map(request))?.into_iter().flat_map(|answer| answer.logits).collect())
}

fn agree(logits: &[f32], expected: &[f32]) -> Result<()> {
    ensure!(logits.len() == expected.len(), "{} logits, not {}", logits.len(), expected.len());
    let error: f32 = logits.iter().zip(expected).map(|(logit, expected)| (logit - expected).powi(2)).sum();
    let relative = (error / expected.iter().map(|expected| expected.powi(2)).sum::<f32>()).sqrt();
    ensure!(relative < TOLERANCE, "the logits differ from another pass's by {relative:.1e} of their norm");
    Ok(())
}

/// `token` must be among the best `allowed`, if its logit is raised by `slack`.
fn check_pick(logits: &[f32], token: u32, allowed: usize, slack: f32) -> Result<()> {
    let better =
        logits.get(token as usize).map(|picked| logits.iter().filter(|&&logit| logit > picked + slack).count());
    ensure!(better.is_some_and(|better| better < allowed), "{token} is not among the best {allowed} tokens");
    Ok(())
}
