//! Finds the GGUF file of a type among a repository's files.

use std::cell::Cell;
use std::io::{self, ErrorKind, Read};

use serde::Deserialize;

use super::{Cache, Client, Repository, commit_of, environment, failed, is_plain_name, no_home};
use crate::checkpoint::gguf::choose;
use crate::error::Result;

const LIMIT_BYTES: u64 = 16 << 20;

#[derive(Deserialize)]
struct Listing {
    sha: String,
    siblings: Vec<Sibling>,
}

#[derive(Deserialize)]
struct Sibling {
    rfilename: String,
}

impl Repository {
    /// Takes the file for `tag` that the cache has at `revision`, or else the one in the hub's latest commit.
    pub(in crate::checkpoint) fn open_gguf(id: &str, tag: &str, revision: &str) -> Result<(Self, String)> {
        let found = || {
            let [root, _] = environment::caches();
            let cache = Cache::new(&root.ok_or_else(no_home)?, id);
            let cached = commit_of(&cache, revision)
                .and_then(|commit| Some((choose(&cache.files(&commit), Some(tag)).ok()?, commit)));
            let (file, commit) = cached.map_or_else(|| look_up(id, &cache, tag, revision), Ok)?;
            Ok((Self { id: id.to_owned(), commit, cache, was_cached: false, gave_up: Cell::new(false) }, file))
        };
        found().map_err(|error| failed(id, &format!("the {tag} file"), &error))
    }
}

/// The file, and its commit.
fn look_up(id: &str, cache: &Cache, tag: &str, revision: &str) -> io::Result<(String, String)> {
    super::check_online(cache)?;
    let client = Client::new(id, true)?;
    let answer = match client.follow("GET", client.listing(id, revision), None, |_| false) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Err(io::Error::other(super::NOT_FOUND)),
        answers => answers?.pop().expect("a request has an answer"),
    };
    let listing = serde_json::from_reader::<_, Listing>(io::BufReader::new(answer.into_reader().take(LIMIT_BYTES)));
    let Some(Listing { sha, siblings }) = listing.ok().filter(|listing| is_plain_name(&listing.sha)) else {
        return Err(io::Error::other("the server gave no valid list of files; is it a hub?"));
    };
    let files = siblings.into_iter().map(|sibling| sibling.rfilename).filter(|file| file.split('/').all(is_plain_name));
    let file = choose(&Vec::from_iter(files), Some(tag)).map_err(io::Error::other)?;
    cache.set_commit(revision, &sha)?;
    Ok((file, sha))
}
