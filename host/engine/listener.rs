//! The engine's end of a ticket.

use std::ops::Range;
use std::sync::mpsc::Sender;
use std::time::Instant;

use super::plan::Chunk;
use super::{Event, Logprob, Report, Request};

/// Dropping it tells the request that it has ended.
pub(super) struct Listener {
    events: Sender<Event>,
    has_started: bool,
    /// The positions whose next tokens it has yet to hear the log-probabilities of.
    unscored: Range<usize>,
    wants_tokens: bool,
}

impl Listener {
    pub fn new(request: &Request, events: Sender<Event>) -> Self {
        let unscored = 0..if request.report == Report::Prompt { request.prompt.len().saturating_sub(1) } else { 0 };
        Self { events, has_started: false, unscored, wants_tokens: request.max_tokens > 0 }
    }

    pub fn send(&self, event: Event) {
        // A ticket ends its request before it stops listening.
        let _ = self.events.send(event);
    }

    /// Says that the request has left the queue, if this is its first chunk.
    pub fn start(&mut self, chunk: &Chunk, at: Instant) {
        if !std::mem::replace(&mut self.has_started, true) {
            self.send(Event::Started { cached_tokens: chunk.start, at });
        }
    }

    /// Passes on a chunk's part of the prompt's log-probabilities, and says whether the request wants anything more.
    pub fn score(&mut self, chunk: &Chunk, mut scored: Vec<Logprob>) -> bool {
        // A sequence that was preempted computes the earlier ones again.
        scored.drain(..scored.len().min(self.unscored.start.saturating_sub(chunk.start)));
        if !scored.is_empty() {
            self.unscored.start += scored.len();
            self.send(Event::Prompt(scored));
        }
        self.wants_tokens || !self.unscored.is_empty()
    }
}
