//! One sequence of a request, from the engine's events to text.

use std::sync::Arc;
use std::time::Instant;

use tilegpt::internals::{Continuation, Event, Piece};
use tilegpt::{FinishReason, Logprob};

use super::Server;
use super::error::{ApiError, Result};
use super::stepper::Events;

/// Dropping it cancels the sequence.
pub(super) struct Choice {
    server: Arc<Server>,
    index: usize,
    continuation: Continuation,
    /// `None` if there was nothing to run.
    events: Option<Events>,
    arrival: Instant,
    latest_token: Option<Instant>,
    has_ended: bool,
}

/// What a choice has gained.
#[derive(Default)]
pub(super) struct Progress {
    pub index: usize,
    pub text: String,
    pub logprobs: Vec<Logprob>,
    /// Those of the prompt's tokens after the first. They come with the first progress.
    pub prompt_logprobs: Vec<Logprob>,
    pub end: Option<End>,
}

#[derive(Clone, Copy)]
pub(super) struct End {
    /// Whether it ended by itself, and was not cut short.
    pub stopped: bool,
    pub prompt_tokens: usize,
    pub cached_tokens: usize,
    pub tokens: usize,
}

impl Choice {
    /// Starts the prompt's sample of this number, as the reply's choice `index`.
    pub fn start(server: Arc<Server>, prompt: &Continuation, sample: usize, index: usize, arrival: Instant) -> Self {
        let continuation = prompt.clone();
        let events = continuation.request(sample).map(|request| server.stepper.submit(request));
        Self { server, index, continuation, events, arrival, latest_token: None, has_ended: false }
    }

    /// Waits for a token or the end, and takes all that has come by then.
    pub async fn next(&mut self) -> Option<Result<Progress>> {
        if self.has_ended {
            return None;
        }
        let progress = self.advance().await;
        self.has_ended = progress.as_ref().map_or(true, |progress| progress.end.is_some());
        if progress.is_err() {
            self.server.metrics.failed.inc();
        }
        Some(progress)
    }

    async fn advance(&mut self) -> Result<Progress> {
        let (mut progress, known) = (Progress { index: self.index, ..Progress::default() }, self.tokens());
        while self.tokens() == known && !self.continuation.is_finished() {
            for event in self.receive().await? {
                if let Some(Piece { text, logprob, at, .. }) = self.continuation.push(&self.server.model, &event)? {
                    self.count_token(at);
                    progress.text += &text;
                    progress.logprobs.extend(logprob);
                }
            }
        }
        if known == 0 {
            progress.prompt_logprobs = self.continuation.prompt_logprobs.clone();
        }
        progress.end = self.continuation.is_finished().then(|| self.end());
        Ok(progress)
    }

    async fn receive(&mut self) -> Result<impl Iterator<Item = Event> + use<>> {
        let mut steps = Vec::new();
        if let Some(events) = &mut self.events {
            events.recv_many(&mut steps, usize::MAX).await;
        }
        if steps.is_empty() { Err(ApiError::internal("the engine failed")) } else { Ok(steps.into_iter().flatten()) }
    }

    fn tokens(&self) -> usize {
        self.continuation.completion.tokens.len()
    }

    fn count_token(&mut self, at: Instant) {
        let metrics = &self.server.metrics;
        metrics.generated_tokens.inc();
        match self.latest_token.replace(at) {
            Some(latest) => metrics.between_tokens.observe((at - latest).as_secs_f64()),
            None => {
                metrics.first_token.observe((at - self.arrival).as_secs_f64());
                self.count_prompt();
            }
        }
    }

    fn count_prompt(&self) {
        let (metrics, completion) = (&self.server.metrics, &self.continuation.completion);
        metrics.prompt_tokens.inc_by(completion.prompt_tokens.len() as u64);
        metrics.cached_tokens.inc_by(completion.cached_tokens as u64);
    }

    fn end(&mut self) -> End {
        // After a stop text, the engine would go on until this is dropped.
        if self.events.take().is_some() && self.latest_token.is_none() {
            self.count_prompt();
        }
        let (metrics, completion) = (&self.server.metrics, &self.continuation.completion);
        let stopped = completion.finish_reason == FinishReason::Stop;
        (if stopped { &metrics.stopped } else { &metrics.cut_short }).inc();
        metrics.latency.observe(self.arrival.elapsed().as_secs_f64());
        let (prompt_tokens, cached_tokens) = (completion.prompt_tokens.len(), completion.cached_tokens);
        End { stopped, prompt_tokens, cached_tokens, tokens: self.tokens() }
    }
}

impl Drop for Choice {
    fn drop(&mut self) {
        if !self.has_ended {
            self.server.metrics.aborted.inc();
        }
    }
}

impl Progress {
    pub fn append(&mut self, later: Self) {
        self.text += &later.text;
        self.logprobs.extend(later.logprobs);
        self.prompt_logprobs.extend(later.prompt_logprobs);
        (self.index, self.end) = (later.index, later.end);
    }

    pub fn finish_reason(&self) -> Option<&'static str> {
        self.end.map(|end| if end.stopped { "stop" } else { "length" })
    }
}
