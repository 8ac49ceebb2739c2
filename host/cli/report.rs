//! What a run reports: `--json`'s object, and the line of rates.

use std::fmt;
use std::time::Duration;

use serde::Serialize;
use tilegpt::Completion;

use crate::model::Loaded;

#[derive(Serialize)]
pub struct Report {
    prompt_tokens: Vec<u32>,
    tokens: Vec<u32>,
    text: String,
    finish_reason: String,
    device: String,
    timing: Timing,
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
    pub fn new(completion: Completion, Loaded { device, load_time, .. }: &Loaded) -> Self {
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
        Self { prompt_tokens, tokens, text, finish_reason, device, timing }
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
