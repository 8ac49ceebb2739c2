//! A continuation in the making: tokens from the device, turned into text.

mod decoder;

use std::time::{Duration, Instant};

use crate::completion::{Completion, FinishReason};
use crate::error::Result;
use crate::model::Model;
use crate::text::TextStream;
use decoder::Decoder;

/// How to continue a prompt. Each token is the model's likeliest.
#[derive(Clone, Debug)]
pub struct Options {
    max_tokens: usize,
}

impl Options {
    /// Stops after this many tokens. By default, only an end token or a full context stops generation.
    #[must_use]
    pub fn max_tokens(self, max_tokens: usize) -> Self {
        Self { max_tokens }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self { max_tokens: usize::MAX }
    }
}

/// A continuation, as an iterator over pieces of text that each end on a whole character. An error is its last item.
///
/// Dropping it stops generation.
#[must_use = "only the first token is made until a generation is iterated or finished"]
pub struct Generation<'a> {
    /// `None` if no token was wanted.
    decoder: Option<Decoder>,
    text: TextStream<'a>,
    end_tokens: &'a [u32],
    completion: Completion,
    decode_start: Instant,
    state: State,
}

enum State {
    Running,
    Finished,
    Failed,
}

impl<'a> Generation<'a> {
    /// Runs `prompt`, which must fit the model's context.
    pub(crate) fn start(model: &'a Model, prompt: Vec<u32>, options: &Options) -> Result<Self> {
        let start = Instant::now();
        let room = model.network.context() - prompt.len();
        let (budget, finish_reason) = match options.max_tokens {
            wanted if wanted <= room => (wanted, FinishReason::Length),
            _ => (room, FinishReason::Context),
        };
        let decoder = (budget > 0).then(|| Decoder::start(model, &prompt, budget)).transpose()?;
        let completion = Completion {
            prompt_tokens: prompt,
            tokens: Vec::new(),
            text: String::new(),
            finish_reason,
            prefill_time: start.elapsed(),
            decode_time: Duration::ZERO,
        };
        let (text, end_tokens) = (model.tokenizer.stream(), &model.end_tokens);
        Ok(Self { decoder, text, end_tokens, completion, decode_start: Instant::now(), state: State::Running })
    }

    /// Runs to the end, and returns the whole continuation, with the text that was already yielded.
    ///
    /// # Errors
    /// If the device fails or the logits are not finite, even where the iterator has already said so.
    pub fn finish(mut self) -> Result<Completion> {
        while !matches!(self.state, State::Finished) {
            self.advance()?;
        }
        Ok(self.completion)
    }

    /// Takes one token, and returns the text that it releases.
    fn advance(&mut self) -> Result<String> {
        let token = match &mut self.decoder {
            Some(decoder) => decoder.next_token()?,
            None => None,
        };
        if token.is_some() && !self.completion.tokens.is_empty() {
            self.completion.decode_time = self.decode_start.elapsed();
        }
        self.completion.tokens.extend(token);
        let text = match token {
            Some(token) if !self.end_tokens.contains(&token) => self.text.push(token)?,
            end => {
                if end.is_some() {
                    self.completion.finish_reason = FinishReason::Stop;
                }
                self.state = State::Finished;
                self.text.rest()?
            }
        };
        self.completion.text += &text;
        Ok(text)
    }
}

impl Iterator for Generation<'_> {
    type Item = Result<String>;

    fn next(&mut self) -> Option<Self::Item> {
        while matches!(self.state, State::Running) {
            match self.advance() {
                Ok(text) if text.is_empty() => {}
                Ok(text) => return Some(Ok(text)),
                Err(error) => {
                    self.state = State::Failed;
                    return Some(Err(error));
                }
            }
        }
        None
    }
}

impl std::fmt::Debug for Generation<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Generation").field("text", &self.completion.text).finish_non_exhaustive()
    }
}
