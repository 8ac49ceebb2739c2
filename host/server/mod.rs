//! OpenAI's HTTP API over a model.
//!
//! A request comes through [`connections`], [`access`] and [`routes`]. On a blocking thread, its [`body`] becomes
//! [`fields`], and [`completions`] or [`chat`] makes an [`order`] of them. The [`stepper`], the one thread that
//! touches the engine, runs it. Each [`choice`] turns its tokens into text on the connection's task, for the
//! [`reply`].

mod access;
mod body;
mod chat;
mod choice;
mod completions;
mod connections;
mod error;
mod fields;
mod logprobs;
mod metrics;
mod order;
mod parameters;
mod reply;
mod routes;
mod socket;
mod stepper;
mod tools;
mod warm_up;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tilegpt::Model;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Semaphore;
use tokio::time::sleep;

pub use access::Access;
use body::Bodies;
use metrics::Metrics;
use stepper::Stepper;
use tools::Dialect;
pub use warm_up::warm_up;

/// How long a server whose engine has failed goes on saying so, and then how long its clients have to hear it.
const LAST_WORDS: Duration = Duration::from_secs(2);

pub struct Settings {
    /// The model's name in requests and replies.
    pub name: String,
    pub access: Access,
    /// The most sequences that may run or wait.
    pub max_sequences: u32,
    /// How long a client may take to send a request's head or its body, or to make room for more of the reply.
    pub client_timeout: Duration,
}

/// Why a server ended with work undone.
#[derive(Debug, thiserror::Error)]
pub enum Halt {
    #[error("cannot serve: {0}")]
    System(#[from] io::Error),
    #[error("the engine failed: {0}")]
    Engine(String),
    #[error("a second signal cut the running requests short")]
    Interrupted,
}

/// What all requests share.
struct Server {
    settings: Settings,
    model: Arc<Model>,
    dialect: Dialect,
    stepper: Stepper,
    metrics: Arc<Metrics>,
    bodies: Bodies,
    /// A permit for each sequence that there is room for.
    queue: Arc<Semaphore>,
    /// When it started, in Unix time.
    created: i64,
}

/// Calls `ready`, and serves until a signal has come and the running requests have ended.
pub async fn run(model: Model, listener: TcpListener, settings: Settings, ready: impl FnOnce()) -> Result<(), Halt> {
    let (model, metrics) = (Arc::new(model), Arc::new(Metrics::new(&settings.name)));
    let server = Arc::new(Server {
        dialect: Dialect::of(&model),
        stepper: Stepper::start(model.clone(), metrics.clone())?,
        bodies: Bodies::new(settings.client_timeout),
        queue: Arc::new(Semaphore::new(settings.max_sequences as usize)),
        created: jiff::Timestamp::now().as_second(),
        settings,
        model,
        metrics,
    });
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut signalled = async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
    let failed = async || {
        let cause = server.stepper.failed().await;
        sleep(LAST_WORDS).await;
        Halt::Engine(cause)
    };
    ready();

    let stop = async {
        tokio::select! { () = signalled() => {}, _ = failed() => {} }
    };
    let open = connections::accept(listener, routes::router(&server), server.settings.client_timeout, stop).await;
    tokio::select! {
        () = open.finish() => server.stepper.failure().map_or(Ok(()), |cause| Err(Halt::Engine(cause))),
        () = signalled() => Err(Halt::Interrupted),
        halt = failed() => Err(halt),
    }
}
