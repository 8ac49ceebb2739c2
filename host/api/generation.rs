//! A continuation in the making, as a stream of text.

use std::iter::Peekable;

use super::continuation::Continuation;
use super::{Completion, Model};
use crate::engine::{Event, Ticket};
use crate::error::Result;

/// A continuation, as an iterator over pieces of text that each end on a whole character. An error is its last item.
///
/// Dropping it stops generation.
#[must_use = "only the prompt is run until a generation is iterated or finished"]
pub struct Generation<'a> {
    model: &'a Model,
    continuation: Held<'a>,
    /// `None` once the continuation has ended. An event that fails stays the next, and so fails every time.
    events: Option<Peekable<Ticket>>,
    failed: bool,
}

/// A chat keeps its reply for the next turn.
pub(super) enum Held<'a> {
    Owned(Box<Continuation>),
    Borrowed(&'a mut Continuation),
}

impl<'a> Generation<'a> {
    /// Runs the prompt, if any token is wanted.
    pub(super) fn start(model: &'a Model, mut continuation: Held<'a>) -> Result<Self> {
        let events = continuation.get().request(0).map(|request| model.engine.submit(request).peekable());
        let mut generation = Self { model, continuation, events, failed: false };
        while generation.peek().is_some_and(|event| !matches!(event, Event::Token { .. })) {
            generation.advance()?;
        }
        Ok(generation)
    }

    /// Runs to the end, and returns the whole continuation, with the text that was already yielded.
    ///
    /// # Errors
    /// If the device fails, the logits are not finite or the constraint cannot go on, even where the iterator has
    /// already said so.
    pub fn finish(mut self) -> Result<Completion> {
        while self.advance()?.is_some() {}
        Ok(self.continuation.get().completion.clone())
    }

    fn peek(&mut self) -> Option<&Event> {
        self.events.as_mut()?.peek()
    }

    /// Takes one event, if there is any left, and returns the text that it releases.
    fn advance(&mut self) -> Result<Option<String>> {
        let (continuation, Some(events)) = (self.continuation.get(), &mut self.events) else { return Ok(None) };
        let piece = events.peek().map(|event| continuation.push(self.model, event)).transpose()?;
        events.next();
        if continuation.is_finished() {
            self.events = None;
        }
        Ok(piece.map(|piece| piece.map_or(String::new(), |piece| piece.text)))
    }
}

impl Held<'_> {
    fn get(&mut self) -> &mut Continuation {
        match self {
            Self::Owned(continuation) => continuation,
            Self::Borrowed(continuation) => continuation,
        }
    }
}

impl Iterator for Generation<'_> {
    type Item = Result<String>;

    fn next(&mut self) -> Option<Self::Item> {
        while !self.failed {
            let piece = self.advance().transpose()?;
            self.failed = piece.is_err();
            if !piece.as_ref().is_ok_and(String::is_empty) {
                return Some(piece);
            }
        }
        None
    }
}

impl std::fmt::Debug for Generation<'_> {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Generation").finish_non_exhaustive()
    }
}
