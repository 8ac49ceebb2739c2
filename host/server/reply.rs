//! A request's choices, sent whole or as a stream of server-sent events.

use std::convert::Infallible;
use std::iter;
use std::sync::Arc;
use std::time::Instant;

use axum::body::Body;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use futures_util::StreamExt;
use futures_util::stream::{BoxStream, SelectAll, unfold};
use serde::Serialize;
use serde_json::{Value, json};
use tilegpt::Model;
use tokio::sync::OwnedSemaphorePermit;
use tokio::task::spawn_blocking;

use super::Server;
use super::choice::{Choice, Progress};
use super::error::{ApiError, Result};
use super::order::Order;
use super::parameters::Parameters;

/// Writes one choice in a route's shapes.
pub(super) trait Format: Clone + Send + 'static {
    const ID_PREFIX: &str;
    const OBJECT: &str;
    const CHUNK_OBJECT: &str;

    /// The choice, from all of its progress.
    fn whole(self, model: &Model, progress: Progress) -> impl Serialize;

    /// The choice in each of the stream's next chunks.
    fn chunks(&mut self, model: &Model, progress: Progress) -> Vec<impl Serialize + use<Self>>;
}

/// Dropping it cancels what still runs, and gives up its places in the queue.
pub(super) struct Reply<F> {
    server: Arc<Server>,
    parameters: Parameters,
    id: String,
    created: i64,
    progress: SelectAll<BoxStream<'static, Result<Progress>>>,
    /// One for each choice.
    formats: Vec<F>,
    usage: Usage,
    _places: OwnedSemaphorePermit,
}

#[derive(Default)]
struct Usage {
    prompt: usize,
    cached: usize,
    completion: usize,
}

#[derive(Serialize)]
struct Envelope<'a, C> {
    id: &'a str,
    object: &'a str,
    created: i64,
    model: &'a str,
    choices: &'a [C],
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<Value>,
}

impl<F: Format> Reply<F> {
    pub fn start(Order { parameters, prompts, places, .. }: Order<F>, server: Arc<Server>, arrival: Instant) -> Self {
        let (mut progress, mut formats) = (SelectAll::new(), Vec::new());
        for (prompt, format) in &prompts {
            for sample in 0..parameters.n {
                let choice = Choice::start(server.clone(), prompt, sample, formats.len(), arrival);
                progress.push(unfold(choice, async |mut choice| Some((choice.next().await?, choice))).boxed());
                formats.push(format.clone());
            }
        }
        let (id, created) =
            (format!("{}-{:032x}", F::ID_PREFIX, fastrand::u128(..)), jiff::Timestamp::now().as_second());
        Self { server, parameters, id, created, progress, formats, usage: Usage::default(), _places: places }
    }

    pub async fn send(self) -> Result<Response> {
        if !self.parameters.stream {
            return Ok(([(CONTENT_TYPE, "application/json")], self.whole().await?).into_response());
        }
        let events = unfold(Some(self), async |reply| Some(reply?.events().await)).map(Ok::<_, Infallible>);
        let headers = [(CONTENT_TYPE, "text/event-stream"), (CACHE_CONTROL, "no-cache")];
        // The last tells nginx to pass each chunk on as it comes.
        Ok((headers, [("x-accel-buffering", "no")], Body::from_stream(events)).into_response())
    }

    async fn whole(mut self) -> Result<String> {
        let mut all: Vec<_> = self.formats.iter().map(|_| Progress::default()).collect();
        while let Some(progress) = self.next().await? {
            all[progress.index].append(progress);
        }
        let written = spawn_blocking(move || {
            let choices = iter::zip(&self.formats, all).map(|(it, all)| it.clone().whole(&self.server.model, all));
            self.envelope(F::OBJECT, &choices.collect::<Vec<_>>(), Some(self.usage.json()))
        });
        written.await.map_err(|_| ApiError::internal("the reply could not be written"))
    }

    /// The stream's next events, and the reply unless they are its last.
    async fn events(mut self) -> (String, Option<Self>) {
        let event = |data: String| format!("data: {data}\n\n");
        let last = match self.next().await {
            Ok(Some(progress)) => {
                let chunks = self.formats[progress.index].chunks(&self.server.model, progress);
                let usage = || self.parameters.include_usage.then_some(Value::Null);
                let events = chunks.into_iter().map(|chunk| event(self.envelope(F::CHUNK_OBJECT, &[chunk], usage())));
                return (events.collect(), Some(self));
            }
            Ok(None) if !self.parameters.include_usage => None,
            Ok(None) => Some(self.envelope::<()>(F::CHUNK_OBJECT, &[], Some(self.usage.json()))),
            Err(error) => Some(error.body().to_string()),
        };
        (last.into_iter().chain(["[DONE]".to_owned()]).map(event).collect(), None)
    }

    async fn next(&mut self) -> Result<Option<Progress>> {
        let progress = self.progress.next().await.transpose()?;
        if let Some(Progress { index, end: Some(end), .. }) = progress {
            self.usage.completion += end.tokens;
            // A prompt counts once, however many samples it has.
            if index.is_multiple_of(self.parameters.n) {
                self.usage.prompt += end.prompt_tokens;
                self.usage.cached += end.cached_tokens;
            }
        }
        Ok(progress)
    }

    fn envelope<C: Serialize>(&self, object: &str, choices: &[C], usage: Option<Value>) -> String {
        let (id, model) = (&self.id, &self.server.settings.name);
        let envelope = Envelope { id, object, created: self.created, model, choices, usage };
        serde_json::to_string(&envelope).expect("every key is a string")
    }
}

impl Usage {
    fn json(&self) -> Value {
        json!({
            "prompt_tokens": self.prompt,
            "completion_tokens": self.completion,
            "total_tokens": self.prompt + self.completion,
            "prompt_tokens_details": {"cached_tokens": self.cached},
        })
    }
}
