//! One sequence as the host sees it: its tokens, its text, and when it ends.

use std::time::{Duration, Instant};

use super::Options;
use super::stops::Stops;
use crate::chat::Message;
use crate::completion::{Completion, FinishReason};
use crate::error::{Error, Result};
use crate::model::Model;
use crate::text::TextStream;

pub(crate) struct Continuation {
    /// What there is so far. Its reason is the one that will hold if the budget runs out.
    pub(super) completion: Completion,
    /// How many more tokens it can take, which is 0 once it has ended.
    pub(super) budget: usize,
    text: TextStream,
    stops: Stops,
    began: Instant,
}

impl Continuation {
    pub fn new(model: &Model, prompt: &str, options: &Options) -> Result<Self> {
        if options.chat {
            let mut messages = options.opening();
            messages.push(Message { role: "user", content: prompt.to_owned() });
            return Self::of_messages(model, &messages, options);
        }
        let text = if prompt.is_empty() { TextStream::default() } else { TextStream::mid_text(&model.tokenizer)? };
        Ok(Self::of_tokens(model, model.prompt(model.tokenizer.encode(prompt)?)?, text, options))
    }

    pub fn of_messages(model: &Model, messages: &[Message], options: &Options) -> Result<Self> {
        let tokens = model.tokenizer.encode_verbatim(&model.template.render(messages)?)?;
        Ok(Self::of_tokens(model, model.prompt(tokens)?, TextStream::default(), options))
    }

    fn of_tokens(model: &Model, prompt_tokens: Vec<u32>, text: TextStream, options: &Options) -> Self {
        let room = model.context - prompt_tokens.len();
        let (budget, finish_reason) = match options.max_tokens {
            wanted if wanted <= room => (wanted, FinishReason::Length),
            _ => (room, FinishReason::Context),
        };
        let completion = Completion {
            prompt_tokens,
            cached_tokens: 0,
            tokens: Vec::new(),
            text: String::new(),
            finish_reason,
            prefill_time: Duration::ZERO,
            decode_time: Duration::ZERO,
        };
        Self { completion, budget, text, stops: Stops::new(&options.stops), began: Instant::now() }
    }

    /// The longest that the sequence can become.
    pub fn capacity(&self) -> usize {
        self.completion.prompt_tokens.len() + self.completion.tokens.len() + self.budget
    }

    pub(super) fn is_finished(&self) -> bool {
        self.budget == 0
    }

    /// Leaves the time spent in a queue out of the record.
    pub(super) fn restart_clock(&mut self) {
        self.began = Instant::now();
    }

    /// Takes the device's next pick, and returns the text that it releases.
    pub(super) fn push(&mut self, model: &Model, pick: i32) -> Result<String> {
        let token = u32::try_from(pick).map_err(|_| Error::NotFinite)?;
        let is_end = model.end_tokens.contains(&token);
        let is_last = is_end || self.budget == 1;
        let mut piece = if is_end { String::new() } else { self.text.push(&model.tokenizer, token)? };
        if is_last {
            piece += &self.text.rest(&model.tokenizer)?;
        }
        let (mut released, stopped) = self.stops.push(&piece);
        if is_last {
            released += &self.stops.rest();
        }

        let completion = &mut self.completion;
        match completion.tokens.is_empty() {
            true => completion.prefill_time = self.began.elapsed(),
            false => completion.decode_time = self.began.elapsed().saturating_sub(completion.prefill_time),
        }
        completion.tokens.push(token);
        completion.text += &released;
        self.budget -= 1;
        if is_end || stopped {
            (self.budget, completion.finish_reason) = (0, FinishReason::Stop);
        }
        Ok(released)
    }
}
