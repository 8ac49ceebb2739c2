//! Follows each constrained request through its grammar, on other threads than the one that steps.

use std::collections::HashMap;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use llguidance::Matcher;

use super::{Grammar, Mask, next_mask, reason};
use crate::engine::sequence::Id;

/// A request's next mask, or why it has none.
type Outcome = (Id, Result<Mask, String>);

pub struct Masks {
    /// A request has a matcher of its own from its first token on, except while a worker holds it.
    requests: HashMap<Id, (Grammar, Option<Matcher>)>,
    /// When each mask that has not come yet was ordered.
    ordered: HashMap<Id, Instant>,
    sender: Sender<(Outcome, Matcher)>,
    receiver: Receiver<(Outcome, Matcher)>,
}

impl Masks {
    pub fn new() -> Self {
        let (sender, receiver) = channel();
        Self { requests: HashMap::new(), ordered: HashMap::new(), sender, receiver }
    }

    /// How many requests are constrained.
    pub fn count(&self) -> usize {
        self.requests.len()
    }

    pub fn add(&mut self, id: Id, grammar: Grammar) {
        self.requests.insert(id, (grammar, None));
    }

    pub fn remove(&mut self, id: Id) {
        self.requests.remove(&id);
        self.ordered.remove(&id);
    }

    /// Starts on the mask that follows a request's latest `token`.
    pub fn order(&mut self, id: Id, token: u32, at: Instant) {
        let Some((grammar, matcher)) = self.requests.get_mut(&id) else { return };
        let (start, matcher, sender) = (grammar.start.clone(), matcher.take(), self.sender.clone());
        self.ordered.insert(id, at);
        grammar.workers.spawn_fifo(move || {
            // A shallow clone would share the lexer, whose limits one request could then use up for all.
            let mut matcher = matcher.unwrap_or_else(|| start.lock().deep_clone());
            let mask = matcher.consume_token(token).map_err(|error| error.to_string());
            let mask = mask.and_then(|()| next_mask(&mut matcher)).map_err(|problem| reason(&problem));
            // The engine may be gone.
            let _ = sender.send(((id, mask), matcher));
        });
    }

    /// A mask that has come, or that comes while any has been on order for less than `patience`.
    pub fn next(&mut self, patience: Duration) -> Option<Outcome> {
        let deadline = *self.ordered.values().max()? + patience;
        self.next_within(deadline.saturating_duration_since(Instant::now()))
    }

    /// A mask that comes within `timeout`. With none on order, this does not wait.
    pub fn next_within(&mut self, timeout: Duration) -> Option<Outcome> {
        if self.ordered.is_empty() {
            return None;
        }
        let ((id, mask), matcher) = self.receiver.recv_timeout(timeout).ok()?;
        self.ordered.remove(&id);
        if let Some((_, place)) = self.requests.get_mut(&id) {
            *place = Some(matcher);
        }
        Some((id, mask))
    }
}
