//! Runs every request to a model, however many there are at once and whichever threads they come from.
//!
//! The [`scheduler`] decides which tokens of which [`sequence`]s the next step takes, and in which [`pages`] of the
//! cache they belong. The [`runner`] launches that [`plan`], and its [`sampler`] picks the next tokens on the device.
//! Whoever waits on a [`Ticket`] takes every request a step further. Only a [`grammar`]'s masks are made on other
//! threads.

mod budget;
mod grammar;
mod listener;
mod output;
mod pages;
mod plan;
mod request;
mod runner;
mod sampler;
mod sampling;
mod scheduler;
mod scorer;
mod sequence;
mod state;

use std::sync::Arc;
use std::sync::mpsc::{Receiver, TryRecvError, channel};

use parking_lot::FairMutex;

use crate::model::{Half, Transformer};
use runner::Runner;
use sequence::Id;
use state::State;

pub use budget::{Budget, Limits};
pub use grammar::{Constraint, Grammar, Grammars, enforceable};
pub use request::{Event, Fault, Report, Request};
pub use sampler::{Logprob, MOST_TOP};
pub use sampling::{MOST_BIASES, Sampling};
pub use scheduler::Counts;

/// A model with its cache and its requests. A clone is the same engine.
#[derive(Clone)]
pub struct Engine {
    state: Arc<FairMutex<State>>,
    interrupted: fn() -> bool,
}

impl Engine {
    /// An engine that takes memory as its requests need it, within `budget`.
    pub fn new<T: Half>(model: &Transformer<T>, budget: Budget) -> tile_runtime::Result<Self> {
        let state = State::new(Box::new(Runner::new(model, budget)?), budget, model.shape.vocabulary);
        Ok(Self { state: Arc::new(FairMutex::new(state)), interrupted: || false })
    }

    /// Has whoever waits ask `interrupted` before each step. Once it says so, what they wait for fails.
    pub fn interrupt_on(&mut self, interrupted: fn() -> bool) {
        self.interrupted = interrupted;
    }

    /// Whether this thread is to stop waiting.
    pub fn is_interrupted(&self) -> bool {
        (self.interrupted)()
    }

    /// Puts a request at the end of the queue. One that the engine cannot run fails at once.
    pub fn submit(&self, request: Request) -> Ticket {
        let (sender, events) = channel();
        Ticket { id: self.state.lock().submit(request, sender), events, engine: self.clone() }
    }

    /// Launches a step if there is any to take, and delivers the events of one.
    pub fn advance(&self) {
        self.state.lock().advance();
    }

    /// What it may hold and run.
    pub fn budget(&self) -> Budget {
        self.state.lock().budget
    }

    /// How busy it is.
    pub fn counts(&self) -> Counts {
        self.state.lock().counts()
    }

    /// The latest error of the device that ended every request. Any other failure was a request's own.
    pub fn failure(&self) -> Option<tile_runtime::Error> {
        self.state.lock().failure.clone()
    }
}

/// A request's events. Waiting for the next runs the engine, and dropping the ticket cancels the request.
pub struct Ticket {
    id: Id,
    events: Receiver<Event>,
    engine: Engine,
}

impl Ticket {
    /// The next event, if it has already come.
    pub fn poll(&self) -> Result<Event, TryRecvError> {
        self.events.try_recv()
    }
}

impl Iterator for Ticket {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        loop {
            match self.poll() {
                Err(TryRecvError::Empty) if self.engine.is_interrupted() => {
                    self.engine.state.lock().fail(self.id, Fault::Interrupted);
                }
                Err(TryRecvError::Empty) => self.engine.advance(),
                outcome => return outcome.ok(),
            }
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.engine.state.lock().end(self.id);
    }
}
