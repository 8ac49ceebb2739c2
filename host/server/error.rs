//! A refusal or a failure, in OpenAI's shape.

use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tilegpt::Error;

use super::tools::Refusal;

/// A message may quote the request, which may be megabytes long.
const LONGEST_TEXT: usize = 2000;

pub(super) type Result<T> = std::result::Result<T, ApiError>;

#[derive(Debug)]
pub(super) struct ApiError {
    status: StatusCode,
    message: String,
    /// The field at fault.
    param: Option<String>,
    code: Option<&'static str>,
}

impl ApiError {
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: shortened(message), param: None, code: None }
    }

    pub fn invalid(param: &str, problem: impl ToString) -> Self {
        let param = shortened(param);
        let message = format!("`{param}`: {}", shortened(problem));
        Self { status: StatusCode::BAD_REQUEST, message, param: Some(param), code: None }
    }

    pub fn busy(message: impl ToString) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, message).code("rate_limit_exceeded")
    }

    pub fn internal(message: impl ToString) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    }

    /// Why the prompt in the field `param` cannot be run.
    pub fn of_prompt(param: &str, error: Error) -> Self {
        match error {
            Error::PromptTooLong { .. } => Self::invalid(param, error).code("context_length_exceeded"),
            // These may be the fault of another field, which they name.
            Error::InvalidOption { .. } | Error::Constraint { .. } => Self::new(StatusCode::BAD_REQUEST, error),
            _ => Self::invalid(param, error),
        }
    }

    pub fn code(self, code: &'static str) -> Self {
        Self { code: Some(code), ..self }
    }

    pub fn body(&self) -> Value {
        let kind = match self.status {
            StatusCode::TOO_MANY_REQUESTS => "rate_limit_error",
            status if status.is_server_error() => "server_error",
            _ => "invalid_request_error",
        };
        json!({"error": {"message": self.message, "type": kind, "param": self.param, "code": self.code}})
    }
}

/// For a sequence that has started. Only its grammar can then be the client's fault.
impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        match error {
            Error::Constraint { .. } => Self::new(StatusCode::BAD_REQUEST, error),
            _ => Self::internal(error),
        }
    }
}

impl From<Refusal> for ApiError {
    fn from(Refusal { param, message }: Refusal) -> Self {
        Self::invalid(param, message)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response = (self.status, [(CONTENT_TYPE, "application/json")], self.body().to_string()).into_response();
        match self.status {
            StatusCode::TOO_MANY_REQUESTS => response.headers_mut().insert(RETRY_AFTER, HeaderValue::from(1)),
            StatusCode::UNAUTHORIZED => {
                response.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
            }
            _ => None,
        };
        response
    }
}

fn shortened(text: impl ToString) -> String {
    let mut text = text.to_string();
    if text.len() > LONGEST_TEXT {
        text.replace_range(text.floor_char_boundary(LONGEST_TEXT).., "...");
    }
    text
}
