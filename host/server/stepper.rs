//! The thread that steps the engine. It alone takes the engine's lock, and it waits for nobody while there is work.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, mpsc};
use std::{io, iter, thread};

use tilegpt::Model;
use tilegpt::internals::{Engine, Event, Request, Ticket, engine_of};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::watch;

use super::metrics::Metrics;

/// A request's events, a step's at a time. Its length bounds them. Dropping this cancels the request.
pub(super) type Events = UnboundedReceiver<Vec<Event>>;

type Submission = (Request, UnboundedSender<Vec<Event>>);

pub(super) struct Stepper {
    submissions: mpsc::Sender<Submission>,
    failure: watch::Receiver<Option<String>>,
}

impl Stepper {
    pub fn start(model: Arc<Model>, metrics: Arc<Metrics>) -> io::Result<Self> {
        let ((submissions, submitted), (fail, failure)) = (mpsc::channel(), watch::channel(None));
        thread::Builder::new().name("stepper".to_owned()).spawn(move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| step(engine_of(&model), &submitted, &metrics)));
            fail.send_replace(outcome.unwrap_or_else(|_| Some("its thread panicked".to_owned())));
        })?;
        Ok(Self { submissions, failure })
    }

    /// If the engine has failed, the events end at once.
    pub fn submit(&self, request: Request) -> Events {
        let (sender, events) = unbounded_channel();
        let _ = self.submissions.send((request, sender));
        events
    }

    /// Why the engine can go no further, if so.
    pub fn failure(&self) -> Option<String> {
        self.failure.borrow().clone()
    }

    /// Waits for there to be a [`failure`](Self::failure).
    pub async fn failed(&self) -> String {
        let _ = self.failure.clone().wait_for(Option::is_some).await;
        self.failure().unwrap_or_default()
    }
}

/// Runs until the server is dropped, or returns the device's error.
fn step(engine: &Engine, submitted: &mpsc::Receiver<Submission>, metrics: &Metrics) -> Option<String> {
    let mut open = Vec::new();
    loop {
        let first = if open.is_empty() { Some(submitted.recv().ok()?) } else { None };
        let new = first.into_iter().chain(submitted.try_iter()).filter(|(_, sender)| !sender.is_closed());
        open.extend(new.map(|(request, sender)| (engine.submit(request), sender)));
        engine.advance();
        open.retain(|(ticket, sender)| forward(ticket, sender));
        metrics.record(engine.counts());
        if let Some(error) = engine.failure() {
            return Some(error.to_string());
        }
    }
}

/// Passes on the events that have come, and says whether more will come and be heard.
fn forward(ticket: &Ticket, sender: &UnboundedSender<Vec<Event>>) -> bool {
    let mut has_ended = false;
    let events = iter::from_fn(|| {
        ticket.poll().inspect_err(|&error| has_ended = error == mpsc::TryRecvError::Disconnected).ok()
    });
    let events: Vec<_> = events.collect();
    let is_heard = if events.is_empty() { !sender.is_closed() } else { sender.send(events).is_ok() };
    is_heard && !has_ended
}
