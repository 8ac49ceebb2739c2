//! The Hugging Face hub, through the protocol, the cache and the environment variables of its own Python client.

mod cache;
mod client;
mod environment;
mod listing;
mod remote;

use std::cell::Cell;
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;

use super::{CONFIG, HOW_TO_CONVERT, INDEX, TOKENIZER, VOCABULARY, WEIGHTS};
use crate::error::{Error, Result};
use cache::Cache;
use client::Client;
use remote::Remote;

const COMMIT_DIGITS: usize = 40;
const NOT_FOUND: &str = "not found (HTTP 404); check the name, or set HF_TOKEN for a private model";

/// One commit of a model's repository, so that all of its files belong together.
pub(crate) struct Repository {
    id: String,
    commit: String,
    cache: Cache,
    /// Whether the cache held enough to run the model before anything was fetched.
    was_cached: bool,
    /// Whether such a model has found the hub out of reach.
    gave_up: Cell<bool>,
}

impl Repository {
    /// The id, the tag and the revision in `[owner/]name[:tag][@revision]`. Nothing else is sent to the network.
    pub(super) fn parse(name: &str) -> Option<(&str, Option<&str>, &str)> {
        let (id, revision) = name.split_once('@').unwrap_or((name, "main"));
        let (id, tag) = id.split_once(':').map_or((id, None), |(id, tag)| (id, Some(tag)));
        let is_plain = id.split('/').chain(tag).chain(revision.split('/')).all(is_plain_name);
        (is_plain && id.split('/').count() <= 2).then_some((id, tag, revision))
    }

    /// Takes the commit that the cache has for `revision` if that can run, and otherwise the hub's latest.
    pub(super) fn open(id: &str, revision: &str) -> Result<Self> {
        let failed = |error: io::Error| failed(id, CONFIG, &error);
        let [root, as_typed] = environment::caches();
        let at = |cache: Cache, commit: String| {
            let has = |file| cache.find(&commit, file).is_some();
            let was_cached = has(CONFIG) && (has(TOKENIZER) || has(VOCABULARY)) && (has(WEIGHTS) || has(INDEX));
            Self { id: id.to_owned(), commit, cache, was_cached, gave_up: Cell::new(false) }
        };
        let known = |root: &Option<PathBuf>| {
            let cache = Cache::new(root.as_ref()?, id);
            let commit = commit_of(&cache, revision)?;
            Some(at(cache, commit))
        };
        // Release 0.1.0 expands nothing in the cache's path, so its models may lie in a folder that is named `~`.
        let cached = [&root, &as_typed].into_iter().filter_map(known).find(|repository| repository.was_cached);
        if let Some(repository) = cached.or_else(|| known(&root).filter(|_| environment::is_offline())) {
            return Ok(repository);
        }
        let root = root.ok_or_else(|| failed(no_home()))?;
        let cache = Cache::new(&root, id);
        let (commit, _) = download(id, &cache, revision, CONFIG, true).map_err(failed)?;
        cache.set_commit(revision, &commit).map_err(failed)?;
        Ok(at(cache, commit))
    }

    /// A file's path in the cache. Only one that is not there yet needs the network.
    pub(super) fn fetch(&self, file: &str) -> Result<PathBuf> {
        self.cached_or_downloaded(file, true).map_err(|error| failed(&self.id, file, &error))
    }

    /// The same for a file that the model need not have. A cached model goes on without one that is out of reach.
    pub(super) fn fetch_optional(&self, file: &str) -> Result<Option<PathBuf>> {
        if self.cache.is_absent(&self.commit, file) || environment::is_offline() || self.gave_up.get() {
            return Ok(self.cache.find(&self.commit, file));
        }
        match self.cached_or_downloaded(file, !self.was_cached) {
            Ok(path) => return Ok(Some(path)),
            Err(error) if error.kind() == ErrorKind::NotFound => self.cache.note_absent(&self.commit, file),
            Err(error) if !self.was_cached => return Err(failed(&self.id, file, &error)),
            Err(error) => {
                self.gave_up.set(true);
                let _ =
                    writeln!(io::stderr(), "warning: going on with what is cached: {}", failed(&self.id, file, &error));
            }
        }
        Ok(None)
    }

    fn cached_or_downloaded(&self, file: &str, is_needed: bool) -> io::Result<PathBuf> {
        if let Some(path) = self.cache.find(&self.commit, file) {
            return Ok(path);
        }
        match download(&self.id, &self.cache, &self.commit, file, is_needed)? {
            (commit, path) if commit == self.commit => Ok(path),
            (other, _) => Err(io::Error::other(format!("the server answered for commit {other}, not {}", self.commit))),
        }
    }
}

/// The commit that `revision` is, or was last seen at.
fn commit_of(cache: &Cache, revision: &str) -> Option<String> {
    let is_commit = revision.len() == COMMIT_DIGITS && revision.bytes().all(|digit| digit.is_ascii_hexdigit());
    if is_commit { Some(revision.to_lowercase()) } else { cache.commit(revision) }
}

fn no_home() -> io::Error {
    io::Error::other("there is no home folder to cache it in; set HF_HOME")
}

fn check_online(cache: &Cache) -> io::Result<()> {
    match environment::is_offline() {
        true => Err(io::Error::other(format!("it is not in {}, and HF_HUB_OFFLINE is set", cache.folder.display()))),
        false => Ok(()),
    }
}

/// The commit that `revision` stands for, and the path of its `file` in the cache.
fn download(id: &str, cache: &Cache, revision: &str, file: &str, is_needed: bool) -> io::Result<(String, PathBuf)> {
    check_online(cache)?;
    let client = Client::new(id, is_needed)?;
    let remote = Remote::look_up(&client, revision, file)?;
    // Only the look-up may say that a file is not found.
    let path = cache.insert(&remote.commit, file, &remote.etag, |partial| remote.download(partial));
    Ok((remote.commit, path.map_err(io::Error::other)?))
}

fn failed(id: &str, file: &str, error: &io::Error) -> Error {
    let problem = match (error.kind(), file) {
        (ErrorKind::NotFound, WEIGHTS) => {
            format!("it has no such file (HTTP 404); if it has pytorch_model.bin, {HOW_TO_CONVERT}")
        }
        (ErrorKind::NotFound, CONFIG) => format!("{NOT_FOUND}; for GGUF, add a type such as :Q4_K_M"),
        (ErrorKind::NotFound, _) => "it has no such file (HTTP 404)".to_owned(),
        _ => error.to_string(),
    };
    Error::Hub { model: id.to_owned(), file: file.to_owned(), problem }
}

/// Whether `name` is safe as one part of a path or a URL.
pub(super) fn is_plain_name(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
}
