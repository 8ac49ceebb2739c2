//! The peers, which live in a Python process. It answers each line of JSON with another.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tempfile::TempDir;
use tile_runtime::Device;

use crate::timing::{Entry, Method, Timing};

pub const NAMES: [&str; 12] = [
    "cublas",
    "grouped",
    "cudnn",
    "flash",
    "flex",
    "eager",
    "compile",
    "triton",
    "cupy",
    "transformers",
    "vllm",
    "llama.cpp",
];

/// Carried in the executable, so that it runs from anywhere. Triton needs its kernels in real files.
const SCRIPTS: [(&str, &str); 8] = [
    ("serve.py", include_str!("../peers/serve.py")),
    ("first_token.py", include_str!("../peers/first_token.py")),
    ("method.py", include_str!("../peers/method.py")),
    ("kernel_peers.py", include_str!("../peers/kernel_peers.py")),
    ("model_peers.py", include_str!("../peers/model_peers.py")),
    ("engine_peers.py", include_str!("../peers/engine_peers.py")),
    ("cupy_kernels.py", include_str!("../peers/cupy_kernels.py")),
    ("triton_kernels.py", include_str!("../peers/triton_kernels.py")),
];

/// The run goes on without peers if their process cannot start, or dies.
#[derive(Default)]
pub struct Peers {
    python: PathBuf,
    only: Vec<String>,
    server: Option<Server>,
    holds_engine: bool,
}

impl Peers {
    /// Starts the peers named in `only`, or all of them if it is empty. They load while we measure our own code.
    pub fn start(python: &Path, only: &[String]) -> Self {
        let server = Server::start(python, only).inspect_err(|error| eprintln!("no peers: {error:#}")).ok();
        Self { python: python.to_owned(), only: only.to_vec(), server, holds_engine: false }
    }

    /// Whether they were started, and this one is among them.
    pub fn wants(&self, name: &str) -> bool {
        !self.python.as_os_str().is_empty() && (self.only.is_empty() || self.only.iter().any(|only| only == name))
    }

    /// Only the end of its process makes vLLM give back all of its memory.
    pub fn free_device(&mut self) {
        if self.holds_engine {
            self.server = None;
            *self = Self::start(&self.python, &self.only);
        }
    }

    /// Times `work` in every installed peer that has it.
    pub fn measure(&mut self, device: &Device, work: &impl Serialize, method: Method) -> Vec<Entry> {
        let Some(server) = &mut self.server else { return Vec::new() };
        let device = if device.is_gpu() { "cuda" } else { "cpu" };
        let request =
            json!({ "device": device, "threads": rayon::current_num_threads(), "work": work, "method": method });
        match server.ask(&request) {
            Ok(answers) => {
                let entries = Vec::from_iter(answers.into_iter().map(Entry::from));
                self.holds_engine |= entries.iter().any(|entry| entry.name == "vllm");
                entries
            }
            Err(error) => {
                eprintln!("going on without peers: {error:#}");
                self.server = None;
                Vec::new()
            }
        }
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Answer {
    Timed { peer: String, micros: Vec<f64>, experts: Option<f64> },
    Failed { peer: String, error: String },
}

impl From<Answer> for Entry {
    fn from(answer: Answer) -> Self {
        match answer {
            Answer::Timed { peer, micros, experts } => Self { name: peer, timing: Ok(Timing::of(micros)), experts },
            Answer::Failed { peer, error } => Self { name: peer, timing: Err(anyhow!(error)), experts: None },
        }
    }
}

struct Server {
    process: Child,
    /// Closing it ends the process.
    requests: Option<ChildStdin>,
    answers: BufReader<ChildStdout>,
    _scripts: TempDir,
}

impl Server {
    fn start(python: &Path, only: &[String]) -> Result<Self> {
        let scripts = TempDir::new()?;
        for (name, text) in SCRIPTS {
            std::fs::write(scripts.path().join(name), text)?;
        }
        let mut command = Command::new(python);
        command.arg(scripts.path().join("serve.py")).args(only).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.spawn().with_context(|| format!("cannot run {}", python.display()))?;
        let answers = BufReader::new(process.stdout.take().context("Python has no standard output")?);
        Ok(Self { requests: process.stdin.take(), answers, process, _scripts: scripts })
    }

    fn ask(&mut self, request: &serde_json::Value) -> Result<Vec<Answer>> {
        let sent = self.requests.as_mut().is_some_and(|requests| writeln!(requests, "{request}").is_ok());
        let mut line = String::new();
        ensure!(sent && self.answers.read_line(&mut line)? > 0, "their Python process has ended");
        serde_json::from_str(&line).context("cannot read their answer")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.requests = None;
        // Every answer is in, so how the process ends no longer matters.
        let _ = self.process.wait();
    }
}
