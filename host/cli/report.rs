//! What a run reports: `--json`'s object, and the line of rates.

use std::fmt;
use std::time::Duration;

use serde::Serialize;
use tilegpt::{Completion, Logprob, Model};

use crate::model::Loaded;

#[derive(Serialize)]
pub struct Report {
    prompt_tokens: Vec<u32>,
    tokens: Vec<u32>,
    /// Only with `--logprobs`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    logprobs: Vec<Pick>,
    text: String,
    finish_reason: String,
    device: String,
    timing: Timing,
}

/// A generated token, and the likeliest in its place.
#[derive(Serialize)]
struct Pick {
    #[serde(flatten)]
    picked: Token,
    top: Vec<Token>,
}

#[derive(Serialize)]
struct Token {
    token: u32,
    /// With U+FFFD for part of a character.
    text: String,
    logprob: f32,
}

impl Pick {
    fn new(Logprob { token, logprob, top, .. }: Logprob, model: &Model) -> Self {
        let text = |token| String::from_utf8_lossy(&model.token_bytes(token)).into_owned();
        let described = |(token, logprob)| Token { token, text: text(token), logprob };
        Self { picked: described((token, logprob)), top: top.into_iter().map(described).collect() }
    }
}

/// A rate is `None` where no token went through that phase.
#[derive(Serialize)]
struct Timing {
    cached_tokens: usize,
    load_seconds: f64,
    prefill_seconds: f64,
    decode_seconds: f64,
    prefill_tokens_per_second: Option<f64>,
    decode_tokens_per_second: Option<f64>,
}

impl Report {
    pub fn new(completion: Completion, Loaded { model, device, load_time, .. }: &Loaded) -> Self {
        let Completion { prompt_tokens, tokens, text, finish_reason, prefill_time, decode_time, .. } = completion;
        let prefill_tokens = prompt_tokens.len() - completion.cached_tokens;
        let rate = |count: usize, time: Duration| count as f64 / time.as_secs_f64();
        let timing = Timing {
            cached_tokens: completion.cached_tokens,
            load_seconds: load_time.as_secs_f64(),
            prefill_seconds: prefill_time.as_secs_f64(),
            decode_seconds: decode_time.as_secs_f64(),
            prefill_tokens_per_second: (!tokens.is_empty()).then(|| rate(prefill_tokens, prefill_time)),
            // The first token is prefill's.
            decode_tokens_per_second: (tokens.len() > 1).then(|| rate(tokens.len() - 1, decode_time)),
        };
        let (finish_reason, device) = (finish_reason.to_string(), device.to_string());
        let logprobs = completion.logprobs.into_iter().map(|logprob| Pick::new(logprob, model)).collect();
        Self { prompt_tokens, tokens, logprobs, text, finish_reason, device, timing }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { prompt_tokens, tokens, finish_reason, device, timing, .. } = self;
        write!(formatter, "{device}: load {:.2} s", timing.load_seconds)?;
        if let Some(rate) = timing.prefill_tokens_per_second {
            write!(formatter, ", prefill {:.3} s ({rate:.0} tokens/s)", timing.prefill_seconds)?;
        }
        if let Some(rate) = timing.decode_tokens_per_second {
            write!(formatter, ", decode {:.3} s ({rate:.1} tokens/s)", timing.decode_seconds)?;
        }
        write!(formatter, "; {} + {} tokens, ended by {finish_reason}", prompt_tokens.len(), tokens.len())
    }
}
