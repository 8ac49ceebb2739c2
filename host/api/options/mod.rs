//! How to continue a prompt.

mod check;
mod constraints;

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::checkpoint::Conversation;
use crate::engine::{Constraint, Sampling};

/// How to continue a prompt.
///
/// A token is drawn in this order: the repetition penalty, the other penalties and the biases, the constraint, the
/// temperature, top-k, top-p, and min-p.
///
/// ```
/// let greedy = tilegpt::Options::default().temperature(0.0).max_tokens(32).stop("\n\n");
/// assert!(greedy.check().is_ok());
/// assert!(greedy.top_p(1.5).check().is_err());
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Options {
    pub(super) max_tokens: usize,
    pub(super) sampling: Sampling,
    pub(super) biases: BTreeMap<u32, f32>,
    pub(super) constraint: Option<Arc<Constraint>>,
    pub(super) seed: Option<u64>,
    pub(super) stops: Vec<String>,
    pub(super) ignore_eos: bool,
    pub(super) logprobs: Option<usize>,
    pub(super) prompt_logprobs: bool,
    pub(super) kept_tokens: Arc<[u32]>,
    pub(super) chat: bool,
    system: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            max_tokens: usize::MAX,
            sampling: Sampling { temperature: 0.8, top_k: 50, ..Sampling::GREEDY },
            biases: BTreeMap::new(),
            constraint: None,
            seed: None,
            stops: Vec::new(),
            ignore_eos: false,
            logprobs: None,
            prompt_logprobs: false,
            kept_tokens: Arc::default(),
            chat: false,
            system: None,
        }
    }
}

impl Options {
    /// Stops after this many tokens. By default there is no such limit.
    pub fn max_tokens(self, max_tokens: usize) -> Self {
        Self { max_tokens, ..self }
    }

    /// Divides the logits by this. 0 always takes the likeliest token. The default is 0.8.
    pub fn temperature(self, temperature: f32) -> Self {
        Self { sampling: Sampling { temperature, ..self.sampling }, ..self }
    }

    /// Draws only from this many of the likeliest tokens, or from all for 0. The default is 50.
    pub fn top_k(self, top_k: usize) -> Self {
        Self { sampling: Sampling { top_k, ..self.sampling }, ..self }
    }

    /// Draws only from the fewest likeliest tokens whose probabilities sum to this. The default, 1, keeps all.
    pub fn top_p(self, top_p: f32) -> Self {
        Self { sampling: Sampling { top_p, ..self.sampling }, ..self }
    }

    /// Draws only from the tokens with at least this share of the likeliest one's probability. The default is 0.
    pub fn min_p(self, min_p: f32) -> Self {
        Self { sampling: Sampling { min_p, ..self.sampling }, ..self }
    }

    /// Divides by this the positive logits of tokens that the sequence already has, and multiplies the negative ones.
    /// The default, 1, changes nothing.
    pub fn repetition_penalty(self, repetition_penalty: f32) -> Self {
        Self { sampling: Sampling { repetition_penalty, ..self.sampling }, ..self }
    }

    /// Takes this, from -2 to 2, from the logit of each token that the continuation already has. The default is 0.
    pub fn presence_penalty(self, presence_penalty: f32) -> Self {
        Self { sampling: Sampling { presence_penalty, ..self.sampling }, ..self }
    }

    /// Takes this, from -2 to 2, from a token's logit for each time that the continuation has it. The default is 0.
    pub fn frequency_penalty(self, frequency_penalty: f32) -> Self {
        Self { sampling: Sampling { frequency_penalty, ..self.sampling }, ..self }
    }

    /// Adds `bias`, from -100 to 100, to a token's logit. Each call sets one token's, for up to 1,024 tokens.
    pub fn logit_bias(mut self, token: u32, bias: f32) -> Self {
        self.biases.insert(token, bias);
        self
    }

    /// Makes the draws repeatable on the same kind of device. By default, each call takes a random seed.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// Ends the continuation just before this text. Each call adds one.
    pub fn stop(mut self, text: impl Into<String>) -> Self {
        self.stops.push(text.into());
        self
    }

    /// Whether to go on past the model's end tokens. A continuation with a constraint ends at one in any case.
    pub fn ignore_eos(self, ignore_eos: bool) -> Self {
        Self { ignore_eos, ..self }
    }

    /// Records each token's [`Logprob`](crate::Logprob), with those of the `top` likeliest in its place, up to 20.
    pub fn logprobs(self, top: usize) -> Self {
        Self { logprobs: Some(top), ..self }
    }

    /// Whether to record the log-probabilities of the prompt's tokens too.
    #[doc(hidden)]
    pub fn prompt_logprobs(self, prompt_logprobs: bool) -> Self {
        Self { prompt_logprobs, ..self }
    }

    /// Spells out these special tokens in the text, which leaves out all others.
    #[doc(hidden)]
    pub fn keep_tokens(self, tokens: impl IntoIterator<Item = u32>) -> Self {
        Self { kept_tokens: tokens.into_iter().collect(), ..self }
    }

    /// Whether to send the prompt through the model's chat template, as the user's message.
    pub fn chat(self, chat: bool) -> Self {
        Self { chat, ..self }
    }

    /// Opens the conversation with this system message, and turns [`chat`](Self::chat) on.
    pub fn system(self, message: impl Into<String>) -> Self {
        Self { system: Some(message.into()), chat: true, ..self }
    }

    /// The messages before the user's first.
    pub(super) fn opening(&self) -> Conversation {
        let mut conversation = Conversation::default();
        self.system.iter().for_each(|system| conversation.push("system", system));
        conversation
    }
}
