//! The Hugging Face hub, through the cache and the environment variables that its own clients use.
//!
//! This speaks the Python client's protocol, which is the one that mirrors implement. The light releases of `hf-hub`
//! look for a file's version in the answer to a ranged GET, where a mirror may leave it out.

mod cache;
mod remote;

use std::path::PathBuf;
use std::{env, fs, io};

use super::{CONFIG, INDEX, TOKENIZER, WEIGHTS};
use crate::error::{Error, Result};
use cache::Cache;
use remote::Remote;

/// A model's repository on the hub.
pub(crate) struct Repository {
    id: String,
    /// Whether the cache held enough to run the model before anything was fetched.
    was_cached: bool,
}

impl Repository {
    /// Accepts `name` or `owner/name`, so that a mistyped path is not sent to the network.
    pub(super) fn new(id: &str) -> Option<Self> {
        let is_id = id.split('/').count() <= 2 && id.split('/').all(is_plain_name);
        let has = |file| cached(id, file).is_some();
        is_id.then(|| Self {
            id: id.to_owned(),
            was_cached: has(CONFIG) && has(TOKENIZER) && (has(WEIGHTS) || has(INDEX)),
        })
    }

    /// A file's path in the cache. Only one that is not there yet needs the network.
    pub(super) fn fetch(&self, file: &str) -> Result<PathBuf> {
        cached(&self.id, file).map_or_else(|| self.download(file), Ok).map_err(|error| self.failed(file, &error))
    }

    /// The same for a file that the model need not have. A cached model has only what is in the cache.
    pub(super) fn fetch_optional(&self, file: &str) -> Result<Option<PathBuf>> {
        let path = cached(&self.id, file);
        if path.is_some() || self.was_cached || offline() {
            return Ok(path);
        }
        match self.download(file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            outcome => outcome.map(Some).map_err(|error| self.failed(file, &error)),
        }
    }

    fn download(&self, file: &str) -> io::Result<PathBuf> {
        let root = root().ok_or_else(|| io::Error::other("there is no home folder to cache it in; set HF_HOME"))?;
        if offline() {
            return Err(io::Error::other(format!("it is not in {}, and HF_HUB_OFFLINE is set", root.display())));
        }
        let endpoint = variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".to_owned());
        let token = variable("HF_TOKEN").or_else(|| trimmed(&fs::read_to_string(home()?.join("token")).ok()?));
        let remote = Remote::look_up(endpoint.trim_end_matches('/'), token, &self.id, file)?;
        // Only the look-up may say that a file is not found.
        Cache::new(&root, &self.id)
            .insert(file, &remote.commit, &remote.etag, |blob| remote.download(blob))
            .map_err(io::Error::other)
    }

    fn failed(&self, file: &str, error: &io::Error) -> Error {
        Error::Hub { model: self.id.clone(), file: file.to_owned(), problem: error.to_string() }
    }
}

fn cached(id: &str, file: &str) -> Option<PathBuf> {
    Cache::new(&root()?, id).find(file)
}

/// Whether `name` is safe as one part of a path or a URL.
pub(super) fn is_plain_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
}

fn root() -> Option<PathBuf> {
    variable("HF_HUB_CACHE").map(PathBuf::from).or_else(|| Some(home()?.join("hub")))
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
    trimmed(&env::var(name).ok()?)
}

fn trimmed(value: &str) -> Option<String> {
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}
