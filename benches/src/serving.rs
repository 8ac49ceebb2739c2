//! The cases that go through `tilegpt serve`. One client, in Python, loads our server and vLLM's in turn.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tempfile::TempDir;
use tile_runtime::Device;

use crate::case::{GPT2_124M, LLAMA_8B};
use crate::environment::beside_this_program;
use crate::results::{Results, Served};
use crate::work::Requests;

/// Carried in the executable, so that it runs from anywhere.
const SCRIPTS: [(&str, &str); 3] = [
    ("servers.py", include_str!("../peers/servers.py")),
    ("streams.py", include_str!("../peers/streams.py")),
    ("checkpoint.py", include_str!("../peers/checkpoint.py")),
];

pub struct Case {
    pub name: &'static str,
    requests: Requests,
    /// How many are open at a time. One stream is set beside `generate`, and more beside vLLM.
    streams: usize,
}

pub const CASES: [Case; 2] = [
    Case {
        name: "serve-124m-b1",
        requests: Requests { model: GPT2_124M, count: 16, shared: 0, own: [128; 2], new_tokens: 256 },
        streams: 1,
    },
    Case {
        name: "serve-llama-8b",
        requests: Requests { model: LLAMA_8B, count: 256, shared: 0, own: [100, 1024], new_tokens: 256 },
        streams: 64,
    },
];

/// Our figures are saved before vLLM's slow start, and again with its own.
pub fn run(cases: &[&Case], python: &Path, with_vllm: bool, results_folder: &Path) -> Result<()> {
    let device = Device::cuda(0).context("the serving cases need a GPU")?;
    let (mut results, scripts) = (Results::open(results_folder, device.name())?, TempDir::new()?);
    for (name, text) in SCRIPTS {
        std::fs::write(scripts.path().join(name), text)?;
    }
    let program =
        beside_this_program("tilegpt").context("there is no tilegpt beside the benchmark; run `make build` first")?;
    println!("{} at {}", device.name(), tilegpt::internals::COMMIT);
    for &&Case { name, requests, streams } in cases {
        let measure = |side: &str| -> Result<Served> {
            let device = device.to_string();
            let case =
                json!({ "side": side, "program": program, "device": device, "streams": streams, "requests": requests });
            let mut command = Command::new(python);
            command.arg(scripts.path().join("servers.py")).arg(case.to_string()).stderr(Stdio::inherit());
            let output = command.output().with_context(|| format!("cannot run {}", python.display()))?;
            ensure!(output.status.success(), "{name} failed in {side}");
            Ok(serde_json::from_slice(&output.stdout).inspect(|served| print(name, side, served))?)
        };
        let ours = measure("tilegpt")?;
        let generate = (streams == 1).then(|| measure("generate")).transpose()?;
        results.merge_served(name, ours, generate, None)?;
        let vllm = (with_vllm && streams > 1)
            .then(|| measure("vllm").inspect_err(|error| println!("  {error:#}")).ok())
            .flatten();
        results.merge_served(name, ours, generate, vllm)?;
        if let Some(rival) = generate.or(vllm) {
            println!("{name:<16}ours has {:.2}x that speed", rival.us / ours.us);
        }
    }
    Ok(())
}

fn print(case: &str, side: &str, Served { us, latency }: &Served) {
    let latency = latency.map(|it| {
        let [first, between] = [it.first_p99_us, it.between_p99_us].map(|micros| micros / 1e3);
        format!("; 99th percentiles: {first:.1} ms to the first token, {between:.2} ms between tokens")
    });
    println!("{case:<16}{side:<10}{:.3} s{}", us / 1e6, latency.unwrap_or_default());
}
