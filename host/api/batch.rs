//! Many prompts, taken as the engine gets to them and answered in order.

use std::collections::VecDeque;
use std::iter::Fuse;
use std::sync::mpsc::TryRecvError;

use rayon::prelude::*;

use super::continuation::Continuation;
use super::{Completion, Model, Options, Prompt};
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

pub(super) struct Batch<'a, Prompts> {
    model: &'a Model,
    options: Options,
    next_index: usize,
    prompts: Fuse<Prompts>,
    open: VecDeque<Job>,
    failed: bool,
}

struct Job {
    continuation: Result<Continuation>,
    /// `None` once the job has ended.
    ticket: Option<Ticket>,
}

impl<'a, Prompts: Iterator<Item: AsRef<str>>> Batch<'a, Prompts> {
    pub fn new(model: &'a Model, prompts: Prompts, options: &Options) -> Result<Self> {
        model.check(options)?;
        if options.chat {
            model.template.check()?;
        }
        let options = options.clone();
        Ok(Self { model, options, next_index: 0, prompts: prompts.fuse(), open: VecDeque::new(), failed: false })
    }

    fn read_ahead(&mut self) {
        let running = self.open.iter().filter(|job| job.ticket.is_some()).flat_map(|job| &job.continuation);
        if running.map(Continuation::queued_tokens).sum::<usize>() >= QUEUED_TOKENS {
            return;
        }
        let (mut texts, mut bytes) = (Vec::new(), 0);
        while self.open.len() + texts.len() < MOST_OPEN && bytes < READ_BYTES {
            let Some(prompt) = self.prompts.next() else { break };
            bytes += prompt.as_ref().len();
            texts.push(prompt.as_ref().to_owned());
        }
        let (model, options) = (self.model, &self.options);
        let continuations: Vec<_> =
            texts.par_iter().map(|text| Continuation::new(model, Prompt::Text(text), options)).collect();
        for continuation in continuations {
            let request = continuation.as_ref().ok().and_then(|it| it.request(self.next_index));
            self.open.push_back(Job { continuation, ticket: request.map(|request| model.engine.submit(request)) });
            self.next_index += 1;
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

impl<Prompts: Iterator<Item: AsRef<str>>> Iterator for Batch<'_, Prompts> {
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
            self.advance();
        }
        self.open.clear();
        None
    }
}
