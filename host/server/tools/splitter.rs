//! Takes a reply's text apart as it comes. The parts are the same however the text is cut into pieces.

use super::calls::Calls;
use super::{Stage, THINK, THINK_END};

/// Some more of a reply.
#[derive(Clone, Debug, PartialEq)]
pub enum Delta {
    Reasoning(String),
    Content(String),
    /// A whole call. Until it has ended, it could still turn out to be content.
    Call {
        index: usize,
        id: String,
        name: String,
        arguments: String,
    },
}

/// Holds back only what may be part of a marker or a call, and the white space before it, which is then dropped.
#[derive(Clone)]
pub struct Splitter {
    stage: Stage,
    held: String,
    /// Nothing but white space has come since a marker.
    follows_marker: bool,
    calls: Option<Calls>,
}

impl Splitter {
    pub(super) fn new(stage: Stage, calls: Option<Calls>) -> Self {
        Self { stage, held: String::new(), follows_marker: stage == Stage::Reasoning, calls }
    }

    pub fn push(&mut self, piece: &str) -> Vec<Delta> {
        self.split(piece, false)
    }

    /// Gives up what is held back, at the reply's end.
    pub fn finish(&mut self) -> Vec<Delta> {
        self.split("", true)
    }

    pub fn has_calls(&self) -> bool {
        self.calls.as_ref().is_some_and(Calls::has_any)
    }

    fn split(&mut self, piece: &str, is_last: bool) -> Vec<Delta> {
        let mut deltas = Vec::new();
        self.held += piece;
        if self.stage == Stage::Undecided {
            match self.held.trim_start() {
                text if text.starts_with(THINK) => {
                    self.pass(self.held.len() - text.len() + THINK.len(), Stage::Reasoning)
                }
                text if THINK.starts_with(text) && !is_last => return deltas,
                _ => self.stage = Stage::Answer,
            }
        }
        if self.stage == Stage::Reasoning {
            self.skip_space();
            let marker = self.held.find(THINK_END);
            let doubtful = self.held.rfind('<').filter(|&start| !is_last && THINK_END.starts_with(&self.held[start..]));
            let length = self.held[..marker.or(doubtful).unwrap_or(self.held.len())].trim_end().len();
            deltas.extend((length > 0).then(|| Delta::Reasoning(self.held.drain(..length).collect())));
            let Some(marker) = marker else { return deltas };
            self.pass(marker - length + THINK_END.len(), Stage::Answer);
        }
        self.skip_space();
        let text = std::mem::take(&mut self.held);
        match &mut self.calls {
            Some(calls) => deltas.extend(calls.split(&text, is_last)),
            None => deltas.extend((!text.is_empty()).then_some(Delta::Content(text))),
        }
        deltas
    }

    /// Drops the text up to a marker's end.
    fn pass(&mut self, end: usize, stage: Stage) {
        self.held.drain(..end);
        (self.stage, self.follows_marker) = (stage, true);
    }

    fn skip_space(&mut self) {
        if self.follows_marker {
            self.held = self.held.trim_start().to_owned();
            self.follows_marker = self.held.is_empty();
        }
    }
}
