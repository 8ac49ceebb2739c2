//! The library's results as dicts, whose keys are the fields of the package's dataclasses.

use pyo3::prelude::*;

#[derive(IntoPyObject)]
pub struct Completion {
    text: String,
    tokens: Vec<u32>,
    prompt_tokens: Vec<u32>,
    cached_tokens: usize,
    finish_reason: String,
    logprobs: Vec<Logprob>,
    prefill_seconds: f64,
    decode_seconds: f64,
}

#[derive(IntoPyObject)]
struct Logprob {
    token: u32,
    logprob: f32,
    top: Vec<(u32, f32)>,
}

#[derive(IntoPyObject)]
pub struct Score {
    tokens: usize,
    mean_nll: f64,
    log_likelihood: f64,
    perplexity: f64,
    window: usize,
}

impl From<tilegpt::Completion> for Completion {
    fn from(it: tilegpt::Completion) -> Self {
        let logprob = |tilegpt::Logprob { token, logprob, top, .. }| Logprob { token, logprob, top };
        Self {
            text: it.text,
            tokens: it.tokens,
            prompt_tokens: it.prompt_tokens,
            cached_tokens: it.cached_tokens,
            finish_reason: it.finish_reason.to_string(),
            logprobs: it.logprobs.into_iter().map(logprob).collect(),
            prefill_seconds: it.prefill_time.as_secs_f64(),
            decode_seconds: it.decode_time.as_secs_f64(),
        }
    }
}

impl From<tilegpt::Score> for Score {
    fn from(it @ tilegpt::Score { tokens, mean_nll, log_likelihood, window, .. }: tilegpt::Score) -> Self {
        Self { tokens, mean_nll, log_likelihood, perplexity: it.perplexity(), window }
    }
}
