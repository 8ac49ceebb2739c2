//! What is asked of the engine, and what it answers.

use std::sync::Arc;
use std::time::Instant;

use super::{Grammar, Logprob, MOST_BIASES, Sampling};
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
    /// What is added to these tokens' logits.
    pub biases: Option<Arc<[(u32, f32)]>>,
    /// What its new tokens must spell, before an end token.
    pub grammar: Option<Grammar>,
    /// With a token's position, this decides its draw.
    pub seed: u64,
    /// Whether the prompt may start with pages that are already in the cache. Those were rounded as part of another
    /// batch, so the result's last bits then depend on what ran before.
    pub shares_prefix: bool,
    /// What to report besides tokens.
    pub report: Report,
    /// Whether each token comes with its log-probability, and with how many of the likeliest in its place.
    pub logprobs: Option<usize>,
}

impl Request {
    /// A request for exactly so many of the likeliest tokens.
    pub fn greedy(prompt: Vec<u32>, max_tokens: usize) -> Self {
        Self {
            prompt,
            max_tokens,
            end_tokens: Arc::default(),
            sampling: Sampling::GREEDY,
            biases: None,
            grammar: None,
            seed: 0,
            shares_prefix: true,
            report: Report::Tokens,
            logprobs: None,
        }
    }

    /// A request for the log-probability of each token after the first.
    pub fn scored(tokens: Vec<u32>) -> Self {
        Self { report: Report::Prompt, ..Self::greedy(tokens, 0) }
    }

    /// Why an engine of these sizes cannot run it, if it cannot.
    pub(super) fn problem(&self, context: usize, vocabulary: usize) -> Option<String> {
        // The last token is never run, so it takes no place.
        let places = self.prompt.len().saturating_add(self.max_tokens).saturating_sub(1);
        let biases = self.biases.as_deref().unwrap_or_default();
        if self.prompt.is_empty() || places == 0 || self.max_tokens == 0 && self.report != Report::Prompt {
            Some("the request has no token to run".to_owned())
        } else if places > context {
            Some(format!("the request has {places} tokens to run, but the model's context holds {context}"))
        } else if biases.len() > MOST_BIASES {
            Some(format!("{} tokens have a logit bias, but the limit is {MOST_BIASES}", biases.len()))
        } else {
            let unknown = self.prompt.iter().find(|&&token| token as usize >= vocabulary)?;
            Some(format!("token {unknown} is not in the model's vocabulary of {vocabulary}"))
        }
    }
}

/// Which events a request gets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    /// Only its tokens.
    Tokens,
    /// [`Event::Logits`] too.
    Logits,
    /// [`Event::Prompt`] too. All of the prompt is then run, whatever the cache has.
    Prompt,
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
        /// If the request asked for it.
        logprob: Option<Logprob>,
        /// When it came from the device.
        at: Instant,
    },
    /// The logits that its latest token was picked from. A burst of steps gives only its last step's.
    Logits(Vec<f32>),
    /// The log-probabilities of its prompt's next tokens, from the second on.
    Prompt(Vec<Logprob>),
    /// It ended early.
    Failed(Fault),
}

/// Why a request failed.
#[derive(Clone, Debug)]
pub enum Fault {
    /// Its logits were not finite, which harms no other request.
    NotFinite,
    /// It could never be run.
    Refused(String),
    /// Its grammar could not go on, which harms no other request.
    Grammar(String),
    /// The device failed, or has no memory left for it even alone.
    Device(tile_runtime::Error),
    /// Whoever waited for it was interrupted.
    Interrupted,
}

#[doc(hidden)]
impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::NotFinite => Self::NotFinite,
            Fault::Refused(problem) => Self::InvalidOption { problem },
            Fault::Grammar(problem) => Self::Constraint { problem },
            Fault::Device(error) => Self::Device(error),
            Fault::Interrupted => Self::Interrupted,
        }
    }
}
