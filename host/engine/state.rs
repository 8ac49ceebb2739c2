//! The loop's body: plans a step, launches it, and tells each request what came of the one before.

use std::collections::HashMap;
use std::sync::mpsc::Sender;
use std::time::Instant;

use tile_runtime::{Error, Result};

use super::output::{Launched, Output};
use super::plan::{Chunk, Plan};
use super::runner::Launcher;
use super::scheduler::Scheduler;
use super::sequence::Id;
use super::{Budget, Event, Fault, Report, Request};

pub(super) struct State {
    budget: Budget,
    scheduler: Scheduler,
    launcher: Box<dyn Launcher>,
    listeners: HashMap<Id, Listener>,
    next_id: Id,
    in_flight: Option<(Plan, Launched)>,
}

/// Dropping it tells the request that it has ended.
struct Listener {
    events: Sender<Event>,
    has_started: bool,
    /// The positions whose losses it is still owed. A sequence that was preempted computes the earlier ones again.
    unscored: std::ops::Range<usize>,
}

impl State {
    pub fn new(launcher: Box<dyn Launcher>, budget: Budget) -> Self {
        let scheduler = Scheduler::new(budget);
        Self { budget, scheduler, launcher, listeners: HashMap::new(), next_id: 0, in_flight: None }
    }

    pub fn submit(&mut self, request: Request, events: Sender<Event>) -> Id {
        let (id, unscored) = (self.next_id, 0..request.prompt.len().saturating_sub(1));
        self.next_id += 1;
        self.scheduler.add(id, request);
        self.listeners.insert(id, Listener { events, has_started: false, unscored });
        id
    }

    /// Ends a request, if it has not ended already.
    pub fn end(&mut self, id: Id) {
        self.scheduler.remove(id);
        self.listeners.remove(&id);
    }

    /// If the device fails, so does every request, and nothing in the cache is trusted any more.
    pub fn advance(&mut self) {
        if let Err(error) = self.step() {
            (self.scheduler, self.in_flight) = (Scheduler::new(self.budget), None);
            for (_, listener) in self.listeners.drain() {
                listener.send(Event::Failed(Fault::Device(error.clone())));
            }
        }
    }

    fn step(&mut self) -> Result<()> {
        let launched = self.launch()?;
        let oldest = if self.budget.runs_ahead { std::mem::replace(&mut self.in_flight, launched) } else { launched };
        let Some((plan, launched)) = oldest else { return Ok(()) };
        let (outputs, at) = (launched.wait()?, Instant::now());
        for (chunk, output) in plan.chunks.iter().zip(outputs) {
            if !self.deliver(chunk, output, at) {
                self.end(chunk.id);
            }
        }
        Ok(())
    }

    fn launch(&mut self) -> Result<Option<(Plan, Launched)>> {
        let (at, mut refusal) = (Instant::now(), None);
        let plan = self.scheduler.plan(&mut |wanted| {
            refusal = self.launcher.grow(wanted).err();
            self.launcher.pages()
        });
        match (refusal, plan.starved) {
            (Some(error @ Error::OutOfMemory { .. }), Some(id)) => {
                self.listeners[&id].send(Event::Failed(Fault::Device(error)));
                self.end(id);
            }
            (Some(Error::OutOfMemory { .. }) | None, _) => {}
            (Some(error), _) => return Err(error),
        }
        for chunk in &plan.chunks {
            if let Some(listener) = self.listeners.get_mut(&chunk.id).filter(|listener| !listener.has_started) {
                listener.has_started = true;
                listener.send(Event::Started { cached_tokens: chunk.start, at });
            }
        }
        if plan.chunks.is_empty() {
            Ok(None)
        } else {
            self.launcher.launch(&plan).map(|launched| Some((plan, launched)))
        }
    }

    /// Says whether the request goes on.
    fn deliver(&mut self, chunk: &Chunk, Output { picks, logits, mut losses }: Output, at: Instant) -> bool {
        let Some(listener) = self.listeners.get_mut(&chunk.id) else { return false };
        if chunk.report == Report::Losses {
            losses.drain(..losses.len().min(listener.unscored.start - chunk.start));
            listener.unscored.start += losses.len();
            listener.send(Event::Losses(losses));
            return !listener.unscored.is_empty();
        }
        let (mut goes_on, mut picks) = (true, picks.into_iter());
        while goes_on && let Some(pick) = picks.next() {
            let Ok(token) = u32::try_from(pick) else {
                listener.send(Event::Failed(Fault::NotFinite));
                return false;
            };
            listener.send(Event::Token { token, at });
            goes_on = self.scheduler.push(chunk.id, token);
        }
        if let Some(logits) = logits.filter(|_| picks.len() == 0) {
            listener.send(Event::Logits(logits));
        }
        goes_on
    }
}

impl Listener {
    fn send(&self, event: Event) {
        // A ticket ends its request before it stops listening.
        let _ = self.events.send(event);
    }
}
