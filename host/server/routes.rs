//! Which path does what.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{Method, StatusCode, Uri};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use serde_json::{Value, json};
use tilegpt::internals::context_of;
use tokio::task::spawn_blocking;

use super::error::{ApiError, Result};
use super::fields::Fields;
use super::order::Order;
use super::reply::{Format, Reply};
use super::{Server, chat, completions, metrics};

type Shared = State<Arc<Server>>;

pub(super) fn router(server: &Arc<Server>) -> Router {
    Router::new()
        .route("/v1/completions", post(|server: Shared, request: Request| generate(server, request, completions::read)))
        .route("/v1/chat/completions", post(|server: Shared, request: Request| generate(server, request, chat::read)))
        .route("/v1/models", get(models))
        .route("/v1/models/{*name}", get(model))
        .route("/health", get(health))
        .route("/metrics", get(metrics))
        .fallback(async |method: Method, uri: Uri| no_route(StatusCode::NOT_FOUND, &method, &uri))
        .method_not_allowed_fallback(async |method: Method, uri: Uri| {
            no_route(StatusCode::METHOD_NOT_ALLOWED, &method, &uri)
        })
        .layer(from_fn_with_state(server.clone(), admit))
        .with_state(server.clone())
}

async fn admit(State(server): Shared, request: Request, next: Next) -> Result<Response> {
    server.settings.access.check(request.uri().path(), request.headers())?;
    Ok(next.run(request).await)
}

async fn generate<F: Format>(
    State(server): Shared,
    request: Request,
    read: fn(&Server, Fields) -> Result<Order<F>>,
) -> Result<Response> {
    let body = server.bodies.read(request).await?;
    check_engine(&server)?;
    let arrival = Instant::now();
    // Parsing, templates, tokenising and grammars can each take seconds, which other streams must not wait for.
    let reply = spawn_blocking(move || {
        let mut fields = Fields::new(body.parse()?);
        fields.take::<String>("model")?.map_or(Ok(()), |name| check_name(&server, &name))?;
        Ok::<_, ApiError>(Reply::start(read(&server, fields)?, server, arrival))
    });
    reply.await.map_err(|_| ApiError::internal("the request could not be read"))??.send().await
}

async fn models(State(server): Shared) -> Response {
    json_response(&json!({"object": "list", "data": [description(&server)]}))
}

async fn model(State(server): Shared, name: std::result::Result<Path<String>, PathRejection>) -> Result<Response> {
    check_name(&server, &name.map_or_else(|_| String::new(), |Path(name)| name))?;
    Ok(json_response(&description(&server)))
}

async fn health(State(server): Shared) -> Result<()> {
    check_engine(&server)
}

async fn metrics(State(server): Shared) -> impl IntoResponse {
    ([(CONTENT_TYPE, metrics::CONTENT_TYPE)], server.metrics.text())
}

fn no_route(status: StatusCode, method: &Method, uri: &Uri) -> ApiError {
    let routes = "POST /v1/completions and /v1/chat/completions, and GET /v1/models, /health and /metrics";
    ApiError::new(status, format!("there is no {method} {}; this server has {routes}", uri.path()))
}

fn check_engine(server: &Server) -> Result<()> {
    let Some(cause) = server.stepper.failure() else { return Ok(()) };
    Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, format!("the engine failed: {cause}")))
}

fn check_name(server: &Server, name: &str) -> Result<()> {
    if name == server.settings.name {
        return Ok(());
    }
    let message = format!("this server's model is `{}`, not `{name}`", server.settings.name);
    Err(ApiError::new(StatusCode::NOT_FOUND, message).code("model_not_found"))
}

fn description(server: &Server) -> Value {
    json!({
        "id": server.settings.name,
        "object": "model",
        "created": server.created,
        "owned_by": "tilegpt",
        "max_model_len": context_of(&server.model),
    })
}

fn json_response(body: &Value) -> Response {
    ([(CONTENT_TYPE, "application/json")], body.to_string()).into_response()
}
