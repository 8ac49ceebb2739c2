//! What is asked of the engine, and what it answers.

use std::sync::Arc;
use std::time::Instant;

use super::Sampling;
use crate::error::Error;

/// A sequence to run.
#[derive(Clone, Debug)]
pub struct Request {
    /// Its first tokens, all within the vocabulary.
    pub prompt: Vec<u32>,
    /// How many tokens to add at most.
    pub max_tokens: usize,
    /// The tokens after which it adds no more.
    pub end_tokens: Arc<[u32]>,
    /// How each is chosen.
    pub sampling: Sampling,
    /// With a token's position, this decides its draw.
    pub seed: u64,
    /// Whether the prompt may start with pages that are already in the cache. Those were rounded as part of another
    /// batch, so the result's last bits then depend on what ran before.
    pub shares_prefix: bool,
    /// What to report besides tokens.
    pub report: Report,
}

impl Request {
    /// A request for exactly so many of the likeliest tokens.
    pub fn greedy(prompt: Vec<u32>, max_tokens: usize) -> Self {
        let (end_tokens, sampling) = (Arc::default(), Sampling::GREEDY);
        Self { prompt, max_tokens, end_tokens, sampling, seed: 0, shares_prefix: true, report: Report::Tokens }
    }

    /// A request for the loss of each token after the first.
    pub fn losses(tokens: Vec<u32>) -> Self {
        Self { shares_prefix: false, report: Report::Losses, ..Self::greedy(tokens, 0) }
    }
}

/// Which events a request gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    /// Only its tokens.
    Tokens,
    /// [`Event::Logits`] too.
    Logits,
    /// [`Event::Losses`] for its prompt.
    Losses,
}

/// Something that happened to a request.
#[derive(Clone, Debug)]
pub enum Event {
    /// It left the queue.
    Started {
        /// How many of its prompt's tokens were found in the cache.
        cached_tokens: usize,
        /// When.
        at: Instant,
    },
    /// It gained a token.
    Token {
        /// The token's id.
        token: u32,
        /// When it came from the device.
        at: Instant,
    },
    /// The logits that its latest token was picked from. A burst of steps gives only its last step's.
    Logits(Vec<f32>),
    /// The negative log-likelihoods of its prompt's next tokens.
    Losses(Vec<f32>),
    /// It ended early.
    Failed(Fault),
}

/// Why a request failed.
#[derive(Clone, Debug)]
pub enum Fault {
    /// Its logits were not finite, which harms no other request.
    NotFinite,
    /// The device failed, or has no memory left for it even alone.
    Device(tile_runtime::Error),
}

#[doc(hidden)]
impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::NotFinite => Self::NotFinite,
            Fault::Device(error) => Self::Device(error),
        }
    }
}
