//! The cases on real GGUF files, and their peer, which is the `llama-bench` on the path.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::timing::{Entry, Method, Timing};
use crate::work::{ModelWork, Pass, Weights, Work};

pub const PEER: &str = "llama.cpp";

/// Where `make quantised` leaves SmolLM2's file of this type.
pub fn path(kind: &str) -> PathBuf {
    let usual =
        || Path::new(&std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or("benches".into())).join("../target/quantised");
    std::env::var_os("TILEGPT_QUANTISED").map_or_else(usual, PathBuf::from).join(format!("smollm2-{kind}.gguf"))
}

pub fn file_of(work: &Work) -> Option<PathBuf> {
    if let Weights::File(kind) = work.model()?.weights { Some(path(kind)) } else { None }
}

/// Its times on as many threads as ours, if it is installed.
pub fn measure(file: &Path, work: &ModelWork, method: Method) -> Option<Entry> {
    let (prompt, steps, depth) = if work.kind == Pass::Decode {
        (0, method.steps, work.context - method.steps / 2)
    } else {
        (work.context, 0, 0)
    };
    let numbers =
        [("-p", prompt), ("-n", steps), ("-d", depth), ("-r", method.replays), ("-t", rayon::current_num_threads())];
    let mut command = Command::new("llama-bench");
    command.arg("-m").arg(file).args(["-o", "json"]);
    command.args(numbers.iter().flat_map(|(flag, number)| [(*flag).to_owned(), number.to_string()]));
    let timing = match command.output() {
        Err(error) if error.kind() == ErrorKind::NotFound => return None,
        output => output.context("cannot run llama-bench").and_then(|output| timing(&output, steps.max(1))),
    };
    Some(Entry { name: PEER.to_owned(), timing, experts: None })
}

fn timing(output: &Output, launches: usize) -> Result<Timing> {
    #[derive(Deserialize)]
    struct Test {
        samples_ns: Vec<f64>,
    }
    let complaint = || String::from_utf8_lossy(&output.stderr).lines().last().unwrap_or_default().to_owned();
    let [Test { samples_ns }] = serde_json::from_slice(&output.stdout).with_context(complaint)?;
    Ok(Timing::of(samples_ns.iter().map(|nanos| nanos / 1e3 / launches as f64).collect()))
}
