//! One sequence as its caller sees it: its tokens, its text, and when it ends.

use std::time::{Duration, Instant};

use super::stops::Stops;
use super::{Completion, FinishReason, Model, Options};
use crate::checkpoint::{Message, TextStream};
use crate::engine::{Event, Request, Ticket};
use crate::error::Result;

pub(super) struct Continuation {
    /// What there is so far. Its reason is the one that will hold if the budget runs out.
    pub completion: Completion,
    /// How many more tokens it can take, which is 0 once it has ended.
    budget: usize,
    text: TextStream,
    stops: Stops,
    /// When it left the engine's queue.
    started: Option<Instant>,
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
        let tokens = model.tokenizer.encode_verbatim(&model.template.render(messages, &model.tokenizer)?)?;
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
        Self { completion, budget, text, stops: Stops::new(&options.stops), started: None }
    }

    /// Asks the engine for its tokens, unless it has room for none.
    pub fn submit(&self, model: &Model, options: &Options, seed: u64) -> Option<Ticket> {
        (!self.is_finished()).then(|| {
            let (end_tokens, sampling) = (model.end_tokens.clone(), options.sampling);
            let greedy = Request::greedy(self.completion.prompt_tokens.clone(), self.budget);
            model.engine.submit(Request { end_tokens, sampling, seed, ..greedy })
        })
    }

    /// Its prompt's length until it starts, and then 0.
    pub fn queued_tokens(&self) -> usize {
        if self.started.is_none() { self.completion.prompt_tokens.len() } else { 0 }
    }

    pub fn is_finished(&self) -> bool {
        self.budget == 0
    }

    /// Takes its request's next event, and returns the text that this releases.
    pub fn push(&mut self, model: &Model, event: &Event) -> Result<String> {
        match *event {
            Event::Started { cached_tokens, at } => {
                (self.completion.cached_tokens, self.started) = (cached_tokens, Some(at))
            }
            Event::Token { token, at } => return self.push_token(model, token, at),
            Event::Failed(ref fault) => return Err(fault.clone().into()),
            Event::Logits(_) | Event::Losses(_) => {}
        }
        Ok(String::new())
    }

    fn push_token(&mut self, model: &Model, token: u32, at: Instant) -> Result<String> {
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

        let (completion, elapsed) = (&mut self.completion, at - self.started.unwrap_or(at));
        match completion.tokens.is_empty() {
            true => completion.prefill_time = elapsed,
            false => completion.decode_time = elapsed.saturating_sub(completion.prefill_time),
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
