//! Downloads and the cache, against small hubs on local ports.

use std::fs;
use std::net::TcpListener;

use crate::fixtures::hub::{Answer, COMMIT, Hub, MODEL, Request, WEIGHTS, files_saying, sha256};
use crate::fixtures::program::{Run, generate};
use crate::fixtures::tiny::Tiny;

const TOKEN: &str = "let-me-in";
const LATER: &str = "fedcba9876543210fedcba9876543210fedcba98";

fn private() -> Hub {
    Hub::start(|request, usual| match request.headers.get("authorization") {
        Some(given) if *given == format!("Bearer {TOKEN}") => usual,
        Some(_) => Answer::status(401).with("x-error-message", "User Access Token \"old\" is expired"),
        None => Answer::status(401),
    })
}

fn gets_weights(request: &Request) -> bool {
    request.method == "GET" && request.file == WEIGHTS
}

/// An address at which nothing listens.
fn closed_port() -> String {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}

#[test]
fn a_model_is_downloaded_once_into_the_standard_cache() {
    for shards in [1, 2] {
        let files = files_saying("hi", shards);
        let hub = Hub::start(move |request, _| Answer::of(request, &files, COMMIT));
        assert_eq!(hub.generate().succeeds().0, "hi");
        assert!(hub.cached(&format!("snapshots/{COMMIT}/config.json")).exists());
        assert_eq!(fs::read_to_string(hub.cached("refs/main")).unwrap(), COMMIT);

        let requests = hub.requests().len();
        assert_eq!(hub.generate().succeeds().0, "hi");
        assert_eq!(hub.generate().env("HF_HUB_OFFLINE", "1").succeeds().0, "hi");
        assert_eq!(hub.requests().len(), requests);
    }
}

#[test]
fn offline_mode_asks_nothing() {
    let hub = Hub::plain();
    hub.generate().env("HF_HUB_OFFLINE", "true").fails_with(&[MODEL, "HF_HUB_OFFLINE"]);
    assert!(hub.requests().is_empty());
}

#[test]
fn a_refusal_has_the_hubs_reason_and_the_way_out() {
    private().generate().fails_with(&[MODEL, "401", "HF_TOKEN"]);
    private().generate().env("HF_TOKEN", "old").fails_with(&["is expired", "still valid in HF_TOKEN"]);
    Hub::start(|_, _| Answer::status(404)).generate().fails_with(&[MODEL, "404", "check the name"]);
    let refusing = |status, code| {
        Hub::start(move |_, _| Answer::status(status).with("x-error-code", code).with("x-error-message", "No."))
    };
    let gated = refusing(403, "GatedRepo");
    gated.generate().fails_with(&["No (HTTP 403)", &format!("ask for access at {}/{MODEL}", gated.endpoint)]);
    refusing(404, "RevisionNotFound").generate().args(["--revision", "v9"]).fails_with(&["check the revision"]);
}

#[test]
fn the_token_and_the_cache_are_where_the_environment_says() {
    let hub = private();
    let in_home = || {
        let mut command = hub.generate();
        command.env("HOME", hub.home.path()).env("PLACE", "hf").env("HF_HOME", "~/$PLACE").current_dir(hub.home.path());
        command
    };
    fs::write(hub.home.path().join("key"), format!("{TOKEN}\r\n")).unwrap();
    in_home().env("HF_TOKEN_PATH", "~/key").env("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1").fails_with(&["401"]);
    assert_eq!(in_home().env("HF_TOKEN_PATH", "~/key").succeeds().0, "hi");

    // Release 0.1.0 takes the same variable as it stands.
    fs::create_dir(hub.home.path().join("~")).unwrap();
    fs::rename(hub.home.path().join("hf"), hub.home.path().join("~/$PLACE")).unwrap();
    assert_eq!(in_home().env("HF_HUB_OFFLINE", "1").succeeds().0, "hi");
}

#[test]
fn redirects_are_followed_and_the_token_stays_with_the_hub() {
    // A renamed model, by a path and by a whole address, behind an endpoint that has a path.
    for is_whole in [false, true] {
        let hub = Hub::start(move |request, usual| {
            assert!(request.target.starts_with("/mirror/") && request.headers.contains_key("authorization"));
            let origin = if is_whole { format!("http://{}", request.headers["host"]) } else { String::new() };
            let moved = Answer::status(307).with("location", origin + &request.target.replace(MODEL, "someone/new"));
            if request.target.contains(MODEL) { moved } else { usual }
        });
        let endpoint = format!("{}/mirror/", hub.endpoint);
        assert_eq!(hub.generate().env("HF_ENDPOINT", endpoint).env("HF_TOKEN", TOKEN).succeeds().0, "hi");
    }
    // Storage on another port, with and without a description in the redirect.
    for describes in [false, true] {
        let (storage, weights) = (Hub::plain(), files_saying("hi", 1).remove(WEIGHTS).unwrap());
        let location = format!("{}/{WEIGHTS}", storage.endpoint);
        let hub = Hub::start(move |request, usual| match Answer::status(302).with("location", &location) {
            _ if request.file != WEIGHTS => usual,
            moved if !describes => moved,
            moved => moved
                .with("x-repo-commit", COMMIT)
                .with("x-linked-etag", sha256(&weights))
                .with("x-linked-size", weights.len()),
        });
        assert_eq!(hub.generate().env("HF_TOKEN", TOKEN).succeeds().0, "hi");
        assert_eq!(storage.requests().len(), if describes { 1 } else { 2 });
        assert!(storage.requests().iter().all(|request| !request.headers.contains_key("authorization")));
    }
}

#[test]
fn a_busy_hub_is_asked_again() {
    for status in [429, 503] {
        let busy = move || Answer::status(status).with("retry-after", 0);
        let hub = Hub::start(move |request, usual| if request.repeats == 0 { busy() } else { usual });
        assert_eq!(hub.generate().succeeds().0, "hi");
        Hub::start(move |_, _| busy()).generate().fails_with(&[&status.to_string(), "try again later"]);
    }
    let hub = Hub::start(|_, _| Answer::status(429).with("retry-after", 3600));
    hub.generate().fails_with(&["429"]);
    assert_eq!(hub.requests().len(), 1);
}

#[test]
fn a_download_goes_on_from_where_it_was_cut() {
    let hub = Hub::start(|request, mut usual| match request.repeats {
        0 | 1 if gets_weights(request) => {
            usual.body.truncate(1000);
            usual
        }
        2 if gets_weights(request) => Answer::status(400),
        _ => usual,
    });
    hub.generate().fails_with(&[WEIGHTS, "400"]);
    assert!(!hub.cached(&format!("snapshots/{COMMIT}/{WEIGHTS}")).exists());
    assert_eq!(hub.generate().succeeds().0, "hi");
    let ranges = hub.requests().into_iter().filter(gets_weights).map(|request| request.headers.get("range").cloned());
    assert_eq!(ranges.flatten().collect::<Vec<_>>(), ["bytes=1000-", "bytes=2000-", "bytes=2000-"]);
}

#[test]
fn a_server_that_ignores_ranges_starts_again() {
    let files = files_saying("hi", 1);
    let hub = Hub::start(move |request, _| {
        let mut whole = Answer::of(&Request { headers: [].into(), ..request.clone() }, &files, COMMIT);
        whole.body.truncate(if request.repeats == 0 && request.file == WEIGHTS { 1000 } else { usize::MAX });
        whole
    });
    assert_eq!(hub.generate().succeeds().0, "hi");
}

#[test]
fn wrong_bytes_are_never_cached() {
    let corrupting = |times| {
        Hub::start(move |request, mut usual| {
            if gets_weights(request) && request.repeats < times {
                *usual.body.last_mut().unwrap() ^= 1;
            }
            usual
        })
    };
    let (once, always) = (corrupting(1), corrupting(usize::MAX));
    assert_eq!(once.generate().succeeds().0, "hi");
    always.generate().fails_with(&[WEIGHTS, "sha256"]);
    for blob in [once, always].iter().flat_map(|hub| hub.cached("blobs").read_dir().unwrap()).map(Result::unwrap) {
        assert_eq!(blob.file_name().to_string_lossy(), sha256(&fs::read(blob.path()).unwrap()));
    }
}

#[test]
fn a_cache_that_was_filled_in_part_is_completed_if_the_hub_is_there() {
    let hub = Hub::plain();
    let forget = || fs::remove_dir_all(hub.cached(".no_exist")).unwrap();
    hub.generate().succeeds();
    forget();
    fs::remove_file(hub.cached(&format!("snapshots/{COMMIT}/generation_config.json"))).unwrap();
    assert_eq!(hub.generate().succeeds().0, "hi");

    // Release 0.1.0 keeps no record of the files that a model lacks.
    forget();
    let (text, remarks) = hub.generate().env("HF_ENDPOINT", format!("http://{}", closed_port())).succeeds();
    assert_eq!((text.as_str(), remarks.matches("warning: going on with what is cached").count()), ("hi", 1));
}

#[test]
fn every_file_comes_from_one_commit() {
    let later = files_saying("yo", 1);
    let hub =
        Hub::start(move |request, usual| match (request.revision.as_str(), request.file.as_str(), request.repeats) {
            (COMMIT, ..) | ("main", "config.json", 0) => usual,
            ("main" | "refs%2Fpr%2F1" | LATER, ..) => Answer::of(request, &later, LATER),
            _ => Answer::status(404),
        });
    assert_eq!(hub.generate().succeeds().0, "hi");
    for offline in ["0", "1"] {
        for (revision, text) in [("refs/pr/1", "yo"), (LATER, "yo"), (COMMIT, "hi"), ("main", "hi")] {
            assert_eq!(hub.generate().args(["--revision", revision]).env("HF_HUB_OFFLINE", offline).succeeds().0, text);
        }
    }
    hub.generate().args(["--revision", "../x"]).fails_with(&["not a hub id"]);
    let folder = Tiny::random().save();
    assert_eq!(generate(folder.path()).args(["--revision", "main"]).output().unwrap().status.code(), Some(2));
}

#[test]
fn a_proxy_is_taken_only_where_it_applies() {
    let nowhere = closed_port();
    for list in ["*", "example.org, 127.0.0.1", "127.0.0.0/8"] {
        let hub = Hub::plain();
        assert_eq!(hub.generate().env("ALL_PROXY", &nowhere).env("NO_PROXY", list).succeeds().0, "hi", "{list}");
    }
    let (hub, proxy) = (Hub::plain(), Hub::plain());
    let mut command = hub.generate();
    command
        .env("http_proxy", &proxy.endpoint)
        .env("ALL_PROXY", format!("socks5://{nowhere}"))
        .env("NO_PROXY", "7.0.0.1");
    assert_eq!(command.succeeds().0, "hi");
    assert!(
        hub.requests().is_empty() && proxy.requests().iter().all(|request| request.target.starts_with(&hub.endpoint))
    );
}
