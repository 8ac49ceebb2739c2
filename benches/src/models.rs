//! Checks and times a model with random weights, in the code that `tilegpt generate` runs.
//!
//! Prefill and decode reach the same logits through different kernels, so each case is checked against another pass.

mod constrained;
mod passes;
mod served;
mod weights;

use std::fmt;

use anyhow::{Context, Result, ensure};
use tile_runtime::Device;
use tilegpt::internals::{Budget, Engine, Event, Report, Request, Ticket, Transformer, f16};
use tilegpt::{Error, Limits};

use crate::subject::{Side, Subject};
use crate::timing::{Method, Replay};
use crate::work::{Model, ModelWork, Pass, Requests};

/// On the norm of the difference between two passes' logits, over theirs. Each rounds to f16 in every layer.
const TOLERANCE: f32 = 1e-2;
/// A token that is near a tie between two experts may get one in each pass, and its logits are then not comparable. So
/// only half of such a model's rows must agree, and it has this many sets of prompts in which to find those.
const TRIES_WITH_EXPERTS: usize = 8;

/// The relative distance between two passes' logits that should agree.
#[derive(Debug)]
struct Apart(f32);

impl fmt::Display for Apart {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the logits differ from another pass's by {:.1e} of their norm", self.0)
    }
}

/// A model on its device, and what is to be done with it.
pub struct ModelBench<Work> {
    device: Device,
    method: Method,
    work: Work,
    model: Transformer<f16>,
    engine: Engine,
    weight_bytes: usize,
    /// The mean count of experts that a layer used in a step that was checked.
    experts: Option<f64>,
}

impl Subject for ModelBench<ModelWork> {
    fn replay(&mut self, _: Side) -> Result<Replay> {
        let mut tries = 1..if self.work.model.experts > 1 { TRIES_WITH_EXPERTS } else { 1 };
        loop {
            let replay = match self.work.kind {
                Pass::Decode => self.decode(),
                Pass::Prefill => self.prefill(),
                Pass::Forward => self.forward(),
            };
            match replay {
                Err(error) if error.is::<Apart>() && tries.next().is_some() => {
                    eprintln!("{error}; trying other prompts")
                }
                _ => return replay,
            }
        }
    }

    fn weight_bytes(&self) -> Option<usize> {
        Some(self.weight_bytes)
    }

    fn experts(&self) -> Option<f64> {
        self.experts
    }
}

impl Subject for ModelBench<Requests> {
    fn replay(&mut self, _: Side) -> Result<Replay> {
        Ok(self.requests())
    }
}

impl<Work> ModelBench<Work> {
    pub fn new(device: &Device, model: Model, work: Work, method: Method) -> Result<Self> {
        let bytes_before = device.allocated_bytes();
        let model = weights::load(device, model)?;
        let weight_bytes = device.allocated_bytes() - bytes_before;
        let engine = new_engine(&model)?;
        Ok(Self { device: device.clone(), method, work, model, engine, weight_bytes, experts: None })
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

fn agree(model: Model, logits: &[f32], expected: &[f32]) -> Result<()> {
    ensure!(logits.len() == expected.len(), "{} logits, not {}", logits.len(), expected.len());
    let distance = |(logits, expected): (&[f32], &[f32])| {
        let error: f32 = logits.iter().zip(expected).map(|(logit, expected)| (logit - expected).powi(2)).sum();
        (error / expected.iter().map(|expected| expected.powi(2)).sum::<f32>()).sqrt()
    };
    let part = if model.experts > 1 { model.vocabulary } else { logits.len() };
    let mut distances = Vec::from_iter(logits.chunks(part).zip(expected.chunks(part)).map(distance));
    distances.sort_by(f32::total_cmp);
    let median = distances[distances.len() / 2];
    ensure!(median < TOLERANCE, Apart(median));
    Ok(())
}

/// `token` must be among the best `allowed`, if its logit is raised by `slack`.
fn check_pick(logits: &[f32], token: u32, allowed: usize, slack: f32) -> Result<()> {
    let better =
        logits.get(token as usize).map(|picked| logits.iter().filter(|&&logit| logit > picked + slack).count());
    ensure!(better.is_some_and(|better| better < allowed), "{token} is not among the best {allowed} tokens");
    Ok(())
}
