//! How to continue a prompt.

use crate::checkpoint::Message;
use crate::engine::Sampling;
use crate::error::{Error, Result};

/// How to continue a prompt.
///
/// A token is drawn as in transformers: the repetition penalty, then the temperature, then top-k, then top-p.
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
    pub(super) stops: Vec<String>,
    pub(super) chat: bool,
    system: Option<String>,
    seed: Option<u64>,
}

impl Default for Options {
    fn default() -> Self {
        let sampling = Sampling { temperature: 0.8, top_k: 50, ..Sampling::GREEDY };
        Self { max_tokens: usize::MAX, sampling, stops: Vec::new(), chat: false, system: None, seed: None }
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

    /// Divides by this the positive logits of tokens that the sequence already has, and multiplies the negative ones.
    /// The default, 1, changes nothing.
    pub fn repetition_penalty(self, repetition_penalty: f32) -> Self {
        Self { sampling: Sampling { repetition_penalty, ..self.sampling }, ..self }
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

    /// Whether to send the prompt through the model's chat template, as the user's message.
    pub fn chat(self, chat: bool) -> Self {
        Self { chat, ..self }
    }

    /// Opens the conversation with this system message, and turns [`chat`](Self::chat) on.
    pub fn system(self, message: impl Into<String>) -> Self {
        Self { system: Some(message.into()), chat: true, ..self }
    }

    /// Refuses bad values without a model. Everything that takes options does this too.
    ///
    /// # Errors
    /// If a number is out of its range, or a stop text is empty.
    pub fn check(&self) -> Result<()> {
        let Sampling { temperature, top_p, repetition_penalty: penalty, .. } = self.sampling;
        let problem = if !(temperature.is_finite() && temperature >= 0.0) {
            format!("the temperature is {temperature}, but must be finite and not negative")
        } else if !(top_p > 0.0 && top_p <= 1.0) {
            format!("top-p is {top_p}, but must be above 0 and at most 1")
        } else if !(penalty.is_finite() && penalty > 0.0) {
            format!("the repetition penalty is {penalty}, but must be finite and above 0")
        } else if self.stops.iter().any(String::is_empty) {
            "a stop text must not be empty".to_owned()
        } else {
            return Ok(());
        };
        Err(Error::InvalidOption { problem })
    }

    /// The messages before the user's first.
    pub(super) fn opening(&self) -> Vec<Message> {
        self.system.iter().map(|system| Message { role: "system", content: system.clone() }).collect()
    }

    /// The seed of a call's only sequence, or of a batch's first.
    pub(super) fn first_seed(&self) -> u64 {
        self.seed.unwrap_or_else(|| fastrand::u64(..))
    }
}
