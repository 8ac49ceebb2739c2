//! The loop's body: plans a step, launches it, and tells each request what came of the one before.

use std::collections::HashMap;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use tile_runtime::{Error, Result};

use super::grammar::{Mask, Masks};
use super::listener::Listener;
use super::output::{Launched, Output};
use super::plan::{Chunk, Plan};
use super::runner::Launcher;
use super::scheduler::{Counts, Scheduler};
use super::sequence::Id;
use super::{Budget, Event, Fault, Request};

/// A plan waits for masks for the last plan's time over this, if the wait keeps no unconstrained sequence from the
/// device,
const FREE_WAIT: u32 = 4;
/// and otherwise over this.
const COSTLY_WAIT: u32 = 32;
/// With nothing to run, it waits this long for a mask, and then lets other threads in.
const IDLE_WAIT: Duration = Duration::from_millis(10);

pub(super) struct State {
    pub budget: Budget,
    vocabulary: usize,
    scheduler: Scheduler,
    launcher: Box<dyn Launcher>,
    listeners: HashMap<Id, Listener>,
    masks: Masks,
    next_id: Id,
    in_flight: Option<Flight>,
    /// When the latest plan's results came, and how long the device had spent on it.
    latest: (Instant, Duration),
    pub failure: Option<Error>,
}

/// A plan, its results, and when it was made.
type Flight = (Plan, Launched, Instant);

impl State {
    pub fn new(launcher: Box<dyn Launcher>, budget: Budget, vocabulary: usize) -> Self {
        Self {
            budget,
            vocabulary,
            scheduler: Scheduler::new(budget),
            launcher,
            listeners: HashMap::new(),
            masks: Masks::new(),
            next_id: 0,
            in_flight: None,
            latest: (Instant::now(), Duration::ZERO),
            failure: None,
        }
    }

    pub fn submit(&mut self, request: Request, events: Sender<Event>) -> Id {
        let (id, listener) = (self.next_id, Listener::new(&request, events));
        self.next_id += 1;
        if let Some(problem) = request.problem(self.budget.context, self.vocabulary) {
            listener.send(Event::Failed(Fault::Refused(problem)));
            return id;
        }
        if let Some(grammar) = &request.grammar {
            self.masks.add(id, grammar.clone());
        }
        self.scheduler.add(id, request);
        self.listeners.insert(id, listener);
        id
    }

    /// Ends a request, if it has not ended already.
    pub fn end(&mut self, id: Id) {
        self.scheduler.remove(id);
        self.masks.remove(id);
        self.listeners.remove(&id);
    }

    pub fn counts(&self) -> Counts {
        self.scheduler.counts()
    }

    /// If the device fails, so does every request, and nothing in the cache is trusted any more.
    pub fn advance(&mut self) {
        if let Err(error) = self.step() {
            (self.scheduler, self.masks, self.in_flight) = (Scheduler::new(self.budget), Masks::new(), None);
            for (_, listener) in self.listeners.drain() {
                listener.send(Event::Failed(Fault::Device(error.clone())));
            }
            self.failure = Some(error);
        }
    }

    fn step(&mut self) -> Result<()> {
        // A constrained sequence cannot run ahead. If none can, running ahead would split them between two steps.
        let all_constrained = self.masks.count() == self.listeners.len();
        if let Some(flight) = self.in_flight.take_if(|_| all_constrained) {
            return self.land(flight);
        }
        let patience =
            self.latest.1 / if all_constrained || self.in_flight.is_some() { FREE_WAIT } else { COSTLY_WAIT };
        while let Some((id, mask)) = self.masks.next(patience) {
            self.give_mask(id, mask);
        }

        let launched = self.launch()?;
        let oldest = if self.budget.runs_ahead { std::mem::replace(&mut self.in_flight, launched) } else { launched };
        if let Some(flight) = oldest {
            self.land(flight)?;
        } else if self.in_flight.is_none()
            && let Some((id, mask)) = self.masks.next_within(IDLE_WAIT)
        {
            self.give_mask(id, mask);
        }
        Ok(())
    }

    fn launch(&mut self) -> Result<Option<Flight>> {
        let (at, mut refusal) = (Instant::now(), None);
        let plan = self.scheduler.plan(&mut |wanted| {
            refusal = self.launcher.grow(wanted).err();
            self.launcher.pages()
        });
        match (refusal, plan.starved) {
            (Some(error @ Error::OutOfMemory { .. }), Some(id)) => self.fail(id, Fault::Device(error)),
            (Some(Error::OutOfMemory { .. }) | None, _) => {}
            (Some(error), _) => return Err(error),
        }
        for chunk in &plan.chunks {
            if let Some(listener) = self.listeners.get_mut(&chunk.id) {
                listener.start(chunk, at);
            }
        }
        if plan.chunks.is_empty() {
            Ok(None)
        } else {
            self.launcher.launch(&plan).map(|launched| Some((plan, launched, at)))
        }
    }

    /// Waits for a plan's results, and delivers them.
    fn land(&mut self, (plan, launched, planned): Flight) -> Result<()> {
        let (outputs, at) = (launched.wait(&plan)?, Instant::now());
        self.latest = (at, at - planned.max(self.latest.0));
        for (chunk, output) in plan.chunks.iter().zip(outputs) {
            if !self.deliver(chunk, output, at) {
                self.end(chunk.id);
            }
        }
        Ok(())
    }

    /// Says whether the request goes on.
    fn deliver(&mut self, chunk: &Chunk, Output { picks, logprobs, logits, scored }: Output, at: Instant) -> bool {
        let Some(listener) = self.listeners.get_mut(&chunk.id) else { return false };
        let (mut goes_on, mut picks, mut logprobs) =
            (listener.score(chunk, scored), picks.into_iter(), logprobs.into_iter());
        while goes_on && let Some(pick) = picks.next() {
            let Ok(token) = u32::try_from(pick) else {
                listener.send(Event::Failed(Fault::NotFinite));
                return false;
            };
            listener.send(Event::Token { token, logprob: logprobs.next(), at });
            goes_on = self.scheduler.push(chunk.id, token);
            if goes_on && chunk.mask.is_some() {
                self.masks.order(chunk.id, token, at);
            }
        }
        if let Some(logits) = logits.filter(|_| picks.len() == 0) {
            listener.send(Event::Logits(logits));
        }
        goes_on
    }

    fn give_mask(&mut self, id: Id, mask: Result<Mask, String>) {
        match mask {
            Ok(mask) => self.scheduler.give_mask(id, mask),
            Err(problem) => self.fail(id, Fault::Grammar(problem)),
        }
    }

    pub fn fail(&mut self, id: Id, fault: Fault) {
        if let Some(listener) = self.listeners.get(&id) {
            listener.send(Event::Failed(fault));
        }
        self.end(id);
    }
}
