//! A continuation, with a decoder to itself.

use super::{Continuation, Decoder};
use crate::error::Result;
use crate::model::Model;

pub(crate) struct Run {
    decoder: Decoder,
    pub(super) continuation: Continuation,
}

impl Run {
    pub fn new(decoder: Decoder, continuation: Continuation) -> Self {
        Self { decoder, continuation }
    }

    /// Hands the decoder on to `next`, which keeps the cache as far as the two sequences agree.
    pub fn followed_by(self, mut next: Continuation) -> Self {
        let (old, prompt) = (&self.continuation.completion, &next.completion.prompt_tokens);
        // A pick enters the cache only in the step after it, and a run with no pick may never have run its prompt.
        let stored = if old.tokens.is_empty() { 0 } else { old.prompt_tokens.len() + old.tokens.len() - 1 };
        let cache = old.prompt_tokens.iter().chain(&old.tokens).take(stored);
        // The prompt's last token has to run in any case, for its logits.
        let shared = cache.zip(&prompt[..prompt.len() - 1]).take_while(|(old, new)| old == new).count();
        next.completion.cached_tokens = shared;
        Self::new(self.decoder, next)
    }

    /// Runs the prompt, if any token is wanted.
    pub fn start(&mut self, model: &Model, seed: u64) -> Result<()> {
        if self.continuation.is_finished() {
            return Ok(());
        }
        let completion = &self.continuation.completion;
        self.decoder.prefill(model, &completion.prompt_tokens, completion.cached_tokens, seed)
    }

    /// The text so far.
    pub fn text(&self) -> &str {
        &self.continuation.completion.text
    }

    /// Takes one token, and returns the text that it releases.
    pub(super) fn advance(&mut self, model: &Model) -> Result<String> {
        let pick = self.decoder.peek(model, self.continuation.budget)?;
        let text = self.continuation.push(model, pick)?;
        self.decoder.advance();
        Ok(text)
    }
}
