//! The record of a finished generation.

use std::time::Duration;

use crate::engine::Logprob;

/// A prompt's whole continuation.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Completion {
    /// The prompt's token ids.
    pub prompt_tokens: Vec<u32>,
    /// How many of them were found in the KV cache, and were not run. They are whole pages of 64 that an earlier turn
    /// or another prompt began with.
    pub cached_tokens: usize,
    /// The continuation's token ids, through the end token or the token that completed a stop text.
    pub tokens: Vec<u32>,
    /// One for each of those tokens with [`Options::logprobs`](crate::Options::logprobs), and otherwise none.
    pub logprobs: Vec<Logprob>,
    /// The continuation, without the end token or stop text. An unfinished last character becomes U+FFFD.
    pub text: String,
    /// Why it ended.
    pub finish_reason: FinishReason,
    /// The time from leaving the queue to the first token, which includes loading kernels and recording a graph.
    pub prefill_time: Duration,
    /// The time from the first token to the last.
    pub decode_time: Duration,
}

/// Why a generation ended. It displays as its name in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FinishReason {
    /// It made as many tokens as were asked for.
    Length,
    /// The model picked an end token, or wrote a stop text.
    Stop,
    /// The prompt and its continuation filled the model's context first.
    Context,
}

impl std::fmt::Display for FinishReason {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::Length => "length",
            Self::Stop => "stop",
            Self::Context => "context",
        })
    }
}
