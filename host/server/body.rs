//! A request's body, within limits on its size, its depth and its time.

use std::sync::Arc;
use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use futures_util::StreamExt;
use serde_json::{Map, Value};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::error::{ApiError, Result};

const LIMIT_MIB: usize = 8;
const LIMIT: usize = LIMIT_MIB << 20;
const DEEPEST: usize = 64;
/// Tokenising a text takes a hundred times its size in memory, so bodies above this size take turns,
const SMALL: usize = 256 << 10;
/// with this many bytes of them in hand at once.
const LARGE_AT_ONCE: usize = 4 * LIMIT;

/// Reads bodies.
pub(super) struct Bodies {
    timeout: Duration,
    /// A permit for each byte.
    large: Arc<Semaphore>,
}

/// It holds its turn until it is dropped.
pub(super) struct Body {
    bytes: Vec<u8>,
    _turn: OwnedSemaphorePermit,
}

impl Bodies {
    pub fn new(timeout: Duration) -> Self {
        Self { timeout, large: Arc::new(Semaphore::new(LARGE_AT_ONCE)) }
    }

    pub async fn read(&self, request: Request) -> Result<Body> {
        // A web page can send other types without the server's consent.
        let kind = request.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()?.split(';').next());
        if !kind.is_some_and(|kind| kind.trim().eq_ignore_ascii_case("application/json")) {
            let message = "the request needs the header `Content-Type: application/json`";
            return Err(ApiError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
        }
        let size = request.body().size_hint().upper().unwrap_or(u64::MAX).min(LIMIT as u64) as u32;
        let turn = self.large.clone().acquire_many_owned(if size as usize > SMALL { size } else { 0 });
        let Ok(Ok(turn)) = timeout(self.timeout, turn).await else {
            return Err(ApiError::busy("the server is busy with other large requests; try again"));
        };
        let Ok(bytes) = timeout(self.timeout, collect(request)).await else {
            let message = format!("the body took over {} s to arrive (--client-timeout)", self.timeout.as_secs());
            return Err(ApiError::new(StatusCode::REQUEST_TIMEOUT, message));
        };
        Ok(Body { bytes: bytes?, _turn: turn })
    }
}

/// Even a body that is too large is read to its end, since most clients do not listen while they are sending.
async fn collect(request: Request) -> Result<Vec<u8>> {
    let (mut chunks, mut bytes) = (request.into_body().into_data_stream(), Vec::new());
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|error| malformed(format!("cannot be read: {error}")))?;
        if bytes.len() <= LIMIT {
            bytes.extend_from_slice(&chunk);
        }
    }
    if bytes.len() > LIMIT {
        let message = format!("the body is over the limit of {LIMIT_MIB} MiB");
        return Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, message));
    }
    Ok(bytes)
}

impl Body {
    pub fn parse(&self) -> Result<Map<String, Value>> {
        // This obeys a byte order mark, as a file that `curl` sends may have.
        let (text, encoding, is_damaged) = encoding_rs::UTF_8.decode(&self.bytes);
        if is_damaged {
            return Err(malformed(format!("is not valid {}", encoding.name())));
        }
        let too_deep = || malformed(format!("is nested beyond the limit of {DEEPEST} levels"));
        match serde_json::from_str(&text) {
            Ok(value) if depth(&value) > DEEPEST => Err(too_deep()),
            Ok(Value::Object(fields)) => Ok(fields),
            Ok(_) => Err(malformed("must be a JSON object")),
            Err(error) if error.to_string().starts_with("recursion limit") => Err(too_deep()),
            Err(error) => Err(malformed(format!("is not valid JSON: {error}"))),
        }
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn malformed(problem: impl std::fmt::Display) -> ApiError {
    ApiError::new(StatusCode::BAD_REQUEST, format!("the body {problem}"))
}
