//! Downloads and the cache, against a small hub on a local port.

use std::collections::HashMap;
use std::fs::{self, DirEntry};
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tempfile::TempDir;

use crate::fixtures::program::{Run, generate_on};
use crate::fixtures::tiny::{Tiny, tokens};

const MODEL: &str = "someone/tiny";
const RENAMED: &str = "someone/old";
const CUT_SHORT: &str = "someone/cut";
const TOKEN: &str = "let-me-in";

type Files = HashMap<String, Vec<u8>>;

/// A hub with private models, and an empty cache.
struct Hub {
    endpoint: String,
    requests: Arc<AtomicUsize>,
    home: TempDir,
}

impl Hub {
    fn start() -> Self {
        Self::with_shards(1)
    }

    fn with_shards(shards: usize) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::new(AtomicUsize::new(0));
        // Only the generation config says where the text ends.
        let mut tiny = Tiny { shards, ..Tiny::scripted(tokens("hi!")) };
        tiny.file("generation_config.json")["eos_token_id"] = b'!'.into();
        let (folder, counter) = (tiny.save(), Arc::clone(&requests));
        let read = |file: DirEntry| (file.file_name().into_string().unwrap(), fs::read(file.path()).unwrap());
        let files: Files = folder.path().read_dir().unwrap().map(|file| read(file.unwrap())).collect();
        std::thread::spawn(move || {
            for stream in listener.incoming() {
                counter.fetch_add(1, Ordering::SeqCst);
                respond(stream.unwrap(), &files);
            }
        });
        Self { endpoint, requests, home: TempDir::new().unwrap() }
    }

    /// No proxy, token or cache of the user's takes part.
    fn generate(&self, model: &str) -> Command {
        let mut command = generate_on("cpu", model);
        command.env_clear().env("HF_HOME", self.home.path()).env("HF_ENDPOINT", &self.endpoint);
        command
    }

    fn requests(&self) -> usize {
        self.requests.load(Ordering::SeqCst)
    }
}

fn respond(mut stream: TcpStream, files: &Files) {
    let lines = BufReader::new(&stream).lines().map(|line| line.unwrap().to_lowercase());
    let request: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let [method, path, _] = request[0].split(' ').collect::<Vec<_>>()[..] else { panic!("{request:?}") };
    let (model, name) = path[1..].split_once("/resolve/main/").unwrap();
    let bytes = files.get(name).map_or(&[][..], Vec::as_slice);

    let found = format!("200 OK\r\netag: \"{name}\"\r\nx-repo-commit: abc123\r\ncontent-length: {}", bytes.len());
    let (head, body) = match model {
        _ if !request.contains(&format!("authorization: bearer {TOKEN}")) => ("401 Unauthorized".into(), &[][..]),
        MODEL if !bytes.is_empty() => (found, bytes),
        CUT_SHORT => (found, &bytes[..bytes.len() / 2]),
        RENAMED => (format!("307 Temporary Redirect\r\nlocation: /{MODEL}/resolve/main/{name}"), &[][..]),
        _ => ("404 Not Found".into(), &[][..]),
    };
    let head = format!("HTTP/1.1 {head}\r\nconnection: close\r\n\r\n");
    stream.write_all(&[head.as_bytes(), if method == "get" { body } else { &[] }].concat()).unwrap();
}

#[test]
fn a_model_is_downloaded_once_into_the_standard_cache() {
    let hub = Hub::start();
    assert_eq!(hub.generate(MODEL).env("HF_TOKEN", TOKEN).succeeds().0, "hi");
    let snapshot = Path::new("hub/models--someone--tiny/snapshots/abc123");
    assert!(hub.home.path().join(snapshot).join("model.safetensors").exists());

    let requests = hub.requests();
    assert_eq!(hub.generate(MODEL).succeeds().0, "hi");
    assert_eq!(hub.generate(MODEL).env("HF_HUB_OFFLINE", "1").succeeds().0, "hi");
    assert_eq!(hub.requests(), requests);
}

#[test]
fn shards_are_downloaded_once_too() {
    let hub = Hub::with_shards(2);
    assert_eq!(hub.generate(MODEL).env("HF_TOKEN", TOKEN).succeeds().0, "hi");
    let requests = hub.requests();
    assert_eq!(hub.generate(MODEL).succeeds().0, "hi");
    assert_eq!(hub.requests(), requests);
}

#[test]
fn offline_mode_asks_nothing() {
    let hub = Hub::start();
    hub.generate(MODEL).env("HF_HUB_OFFLINE", "true").fails_with(&[MODEL, "HF_HUB_OFFLINE"]);
    assert_eq!(hub.requests(), 0);
}

#[test]
fn a_private_or_unknown_model_is_explained() {
    let hub = Hub::start();
    hub.generate(MODEL).fails_with(&[MODEL, "401", "HF_TOKEN"]);
    hub.generate("someone/else").env("HF_TOKEN", TOKEN).fails_with(&["someone/else", "404"]);
}

#[test]
fn a_renamed_model_is_followed() {
    assert_eq!(Hub::start().generate(RENAMED).env("HF_TOKEN", TOKEN).succeeds().0, "hi");
}

#[test]
fn a_broken_download_leaves_nothing_half_written() {
    let hub = Hub::start();
    hub.generate(CUT_SHORT).env("HF_TOKEN", TOKEN).fails_with(&[CUT_SHORT, "config.json"]);
    for folder in ["blobs", "snapshots/abc123"] {
        assert_eq!(hub.home.path().join("hub/models--someone--cut").join(folder).read_dir().unwrap().count(), 0);
    }
}
