//! Many prompts, taken as the engine gets to them and answered in order.

use std::collections::VecDeque;
use std::sync::mpsc::TryRecvError;

use rayon::prelude::*;

use super::continuation::Continuation;
use super::{Completion, Model, Options, Prompt};
use crate::checkpoint::Conversation;
use crate::engine::Ticket;
use crate::error::{Error, Result};

/// How many prompts may be taken and not yet answered. Results wait for every one before them.
const MOST_OPEN: usize = 1024;
/// How much text is tokenised between two steps, so that the device is not kept waiting,
const READ_BYTES: usize = 1 << 20;
/// and how many tokens may wait to be started. That is far more than a step takes, since they may share a prefix.
const QUEUED_TOKENS: usize = 1 << 20;
/// The fewest continuations that are worth another thread, to turn their latest tokens into text.
const SHARE: usize = 64;

/// One prompt of a batch.
pub struct Entry {
    /// What to continue.
    pub prompt: EntryPrompt,
    /// How.
    pub options: Options,
    /// With the options' seed, this makes its own.
    pub index: usize,
}

/// A [`Prompt`] that owns its text.
pub enum EntryPrompt {
    /// A plain text, or with [`Options::chat`], the user's message.
    Text(String),
    /// Messages for the model's chat template.
    Conversation(Conversation),
}

struct Batch<'a, Entries> {
    model: &'a Model,
    entries: Entries,
    open: VecDeque<Job>,
    failed: bool,
}

struct Job {
    continuation: Result<Continuation>,
    /// `None` once the job has ended.
    ticket: Option<Ticket>,
}

/// Yields a result for each entry, in order.
///
/// `entries` is told whether it may wait, which it may when no result is due. Only then does `None` end the batch.
pub fn run_batch<Entries: FnMut(bool) -> Option<Entry>>(
    model: &Model,
    entries: Entries,
) -> impl Iterator<Item = Result<Completion>> {
    Batch { model, entries, open: VecDeque::new(), failed: false }
}

impl Entry {
    fn bytes(&self) -> usize {
        match &self.prompt {
            EntryPrompt::Text(text) => text.len(),
            EntryPrompt::Conversation(it) => it.messages.iter().map(|message| message.to_string().len()).sum(),
        }
    }

    fn continuation(&self, model: &Model) -> Result<Continuation> {
        Continuation::new(model, self.prompt.borrowed(), &self.options)
    }
}

impl EntryPrompt {
    /// The prompt that this owns.
    pub fn borrowed(&self) -> Prompt<'_> {
        match self {
            Self::Text(text) => Prompt::Text(text),
            Self::Conversation(conversation) => Prompt::Conversation(conversation),
        }
    }
}

impl<Entries: FnMut(bool) -> Option<Entry>> Batch<'_, Entries> {
    fn read_ahead(&mut self) {
        let running = self.open.iter().filter(|job| job.ticket.is_some()).flat_map(|job| &job.continuation);
        if running.map(Continuation::queued_tokens).sum::<usize>() >= QUEUED_TOKENS {
            return;
        }
        let (model, mut entries, mut bytes) = (self.model, Vec::new(), 0);
        while self.open.len() + entries.len() < MOST_OPEN && bytes < READ_BYTES {
            let Some(entry) = (self.entries)(self.open.is_empty() && entries.is_empty()) else { break };
            bytes += entry.bytes();
            entries.push(entry);
        }
        let continuations: Vec<_> = entries.par_iter().map(|entry| entry.continuation(model)).collect();
        for (continuation, Entry { index, .. }) in continuations.into_iter().zip(entries) {
            let request = continuation.as_ref().ok().and_then(|it| it.request(index));
            self.open.push_back(Job { continuation, ticket: request.map(|request| model.engine.submit(request)) });
        }
    }

    /// Takes every job a step further. While their tokens become text, a GPU runs the next step.
    fn advance(&mut self) {
        let model = self.model;
        model.engine.advance();
        let mut running: Vec<_> = self.open.iter_mut().filter(|job| job.ticket.is_some()).collect();
        let ended: Vec<_> = running.par_iter_mut().with_min_len(SHARE).filter_map(|job| job.catch_up(model)).collect();
        // Dropping a ticket waits for the engine, which rayon's threads should not do.
        drop(ended);
    }
}

impl Job {
    /// Takes the events that have come, and gives up the ticket if they end the job.
    fn catch_up(&mut self, model: &Model) -> Option<Ticket> {
        while let (Ok(continuation), Some(ticket)) = (&mut self.continuation, &self.ticket) {
            match ticket.poll() {
                Err(TryRecvError::Empty) => return None,
                Err(TryRecvError::Disconnected) => break,
                Ok(event) => match continuation.push(model, &event) {
                    Err(error) => self.continuation = Err(error),
                    Ok(_) if continuation.is_finished() => break,
                    Ok(_) => {}
                },
            }
        }
        self.ticket.take()
    }
}

impl<Entries: FnMut(bool) -> Option<Entry>> Iterator for Batch<'_, Entries> {
    type Item = Result<Completion>;

    fn next(&mut self) -> Option<Self::Item> {
        while !self.failed {
            if let Some(job) = self.open.pop_front_if(|job| job.ticket.is_none()) {
                self.failed = matches!(job.continuation, Err(Error::Device(_)));
                return Some(job.continuation.map(|continuation| continuation.completion));
            }
            self.read_ahead();
            if self.open.is_empty() {
                break;
            }
            if self.model.engine.is_interrupted() {
                self.open.clear();
                self.failed = true;
                return Some(Err(Error::Interrupted));
            }
            self.advance();
        }
        self.open.clear();
        None
    }
}
