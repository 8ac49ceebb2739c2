//! The cases in which Python calls our kernels. Its interpreter needs PyTorch, and to train, transformers and our wheel.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use tile_runtime::Device;

use crate::environment::beside_this_program;
use crate::results::Results;

/// Carried in the executable, so that it runs from anywhere.
const SCRIPTS: [(&str, &str); 2] = [
    ("from_python.py", include_str!("../peers/from_python.py")),
    ("train_gpt2.py", include_str!("../../examples/train_gpt2.py")),
];

/// Each one's name, and its peer.
pub const CASES: [(&str, &str); 3] =
    [("launch-python", "triton"), ("train-python-124m", "eager"), ("train-python-124m-compiled", "compile")];

pub fn run(cases: &[(&str, &str)], python: &Path, results_folder: &Path) -> Result<()> {
    let device = Device::cuda(0).context("Python's cases need a GPU")?;
    let (mut results, scripts) = (Results::open(results_folder, device.name())?, TempDir::new()?);
    for (name, text) in SCRIPTS {
        std::fs::write(scripts.path().join(name), text)?;
    }
    let module = beside_this_program("libtest_kernels.so").context(
        "there is no libtest_kernels.so beside the benchmark; run `cargo build --release -p test-kernels` first",
    )?;
    std::fs::copy(module, scripts.path().join("test_kernels.abi3.so"))?;
    println!("{} at {}", device.name(), tilegpt::internals::COMMIT);
    for &(case, peer) in cases {
        let mut command = Command::new(python);
        command.arg(scripts.path().join("from_python.py")).arg(case).stderr(Stdio::inherit());
        let output = command.output().with_context(|| format!("cannot run {}", python.display()))?;
        ensure!(output.status.success(), "{case} failed");
        let [ours, theirs]: [f64; 2] = serde_json::from_slice(&output.stdout)?;
        println!("{case:<31}{ours:.1} µs, and {peer} {theirs:.1}: {:.2}x its speed", theirs / ours);
        results.merge_timed(case, ours, (peer, theirs))?;
    }
    Ok(())
}
