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
pub struct Engine(Arc<FairMutex<State>>);

impl Engine {
    /// An engine that takes memory as its requests need it, within `budget`.
    pub fn new<T: Half>(model: &Transformer<T>, budget: Budget) -> tile_runtime::Result<Self> {
        let state = State::new(Box::new(Runner::new(model, budget)?), budget, model.shape.vocabulary);
        Ok(Self(Arc::new(FairMutex::new(state))))
    }

    /// Puts a request at the end of the queue. One that the engine cannot run fails at once.
    pub fn submit(&self, request: Request) -> Ticket {
        let (sender, events) = channel();
        Ticket { id: self.0.lock().submit(request, sender), events, engine: self.clone() }
    }

    /// Launches a step if there is any to take, and delivers the events of one.
    pub fn advance(&self) {
        self.0.lock().advance();
    }

    /// What it may hold and run.
    pub fn budget(&self) -> Budget {
        self.0.lock().budget
    }

    /// How busy it is.
    pub fn counts(&self) -> Counts {
        self.0.lock().counts()
    }

    /// The latest error of the device that ended every request. Any other failure was a request's own.
    pub fn failure(&self) -> Option<tile_runtime::Error> {
        self.0.lock().failure.clone()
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
                Err(TryRecvError::Empty) => self.engine.advance(),
                outcome => return outcome.ok(),
            }
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.engine.0.lock().end(self.id);
    }
}
