//! The Hugging Face hub, through the cache and the environment variables that its own clients use.

use std::env;
use std::path::PathBuf;

use hf_hub::Cache;
use hf_hub::api::sync::{ApiBuilder, ApiError};

use super::{HOW_TO_CONVERT, WEIGHTS};
use crate::error::{Error, Result};

const RETRIES: usize = 3;

/// A model's repository on the hub.
pub(crate) struct Repository {
    id: String,
}

impl Repository {
    /// Accepts `name` or `owner/name`, so that a mistyped path is not sent to the network.
    pub(super) fn new(id: &str) -> Option<Self> {
        let is_name = |part: &str| {
            part.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
                && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
        };
        (id.split('/').count() <= 2 && id.split('/').all(is_name)).then(|| Self { id: id.to_owned() })
    }

    /// A file's path in the cache. Only one that is not there yet needs the network.
    pub(super) fn fetch(&self, file: &str) -> Result<PathBuf> {
        let fail = |problem: String| Error::Hub { model: self.id.clone(), file: file.to_owned(), problem };
        let home = home().ok_or_else(|| fail("there is no home folder to cache it in; set HF_HOME".into()))?;
        let cache = Cache::new(variable("HF_HUB_CACHE").map_or_else(|| home.join("hub"), PathBuf::from));
        if let Some(path) = cache.model(self.id.clone()).get(file) {
            return Ok(path);
        }
        if offline() {
            return Err(fail(format!("it is not in {}, and HF_HUB_OFFLINE is set", cache.path().display())));
        }

        let token = variable("HF_TOKEN").or_else(|| Cache::new(home.join("hub")).token());
        // The HTTP client would quote a bad header in its error, token and all.
        if token.as_ref().is_some_and(|token| !token.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(fail("the access token has characters that no token has; check HF_TOKEN".into()));
        }
        let mut builder = ApiBuilder::from_cache(cache).with_token(token).with_retries(RETRIES);
        if let Some(endpoint) = variable("HF_ENDPOINT") {
            builder = builder.with_endpoint(endpoint.trim_end_matches('/').to_owned());
        }
        let download = builder.build().and_then(|api| api.model(self.id.clone()).download(file));
        download.map_err(|error| fail(explain(&error, file)))
    }
}

fn explain(error: &ApiError, file: &str) -> String {
    let ApiError::RequestError(request) = error else { return error.to_string() };
    match **request {
        ureq::Error::Status(404, _) if file == WEIGHTS => {
            format!("it has no such file (HTTP 404); if it has pytorch_model.bin, {HOW_TO_CONVERT}")
        }
        // The hub does not tell strangers whether a model is private or absent.
        ureq::Error::Status(status @ (401 | 403 | 404), _) => {
            format!("not found or not allowed (HTTP {status}); check the name, or set HF_TOKEN for a private model")
        }
        _ => request.to_string(),
    }
}

fn home() -> Option<PathBuf> {
    variable("HF_HOME").map(PathBuf::from).or_else(|| {
        let caches = variable("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
        Some(caches?.join("huggingface"))
    })
}

fn offline() -> bool {
    variable("HF_HUB_OFFLINE").is_some_and(|value| matches!(&*value.to_lowercase(), "1" | "on" | "yes" | "true"))
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}
