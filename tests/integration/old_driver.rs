//! Drivers that are too old, played by a mock `libcuda.so.1` that sees no GPU.

use std::collections::BTreeSet;
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;
use tile_runtime::{Device, Error};

use crate::fixtures::program::{Run, generate_on};
use crate::fixtures::tiny::{Tiny, tokens};

/// CUDA 12.2, as a driver numbers it.
const OLDEST: i32 = 12_020;
/// Each driver's version, and the call that it lacks. The runtime binds `cust`'s calls apart from the newer ones.
const OLD: [(i32, &str); 3] = [(12_010, ""), (OLDEST, "cuGraphLaunch"), (OLDEST, "cuTensorMapEncodeTiled")];
/// Between them, they name every call that the runtime looks up.
const BINDINGS: [&str; 2] =
    [include_str!("../../tile-runtime/src/cuda/symbols.rs"), include_str!("../../tile-runtime/src/cuda/driver.rs")];

/// A folder for `LD_LIBRARY_PATH`. Every call of its driver but one gives `CUDA_ERROR_NO_DEVICE`.
fn mock_driver(version: i32, missing: &str) -> TempDir {
    let words = BINDINGS.iter().flat_map(|text| text.split(|letter: char| !letter.is_alphanumeric() && letter != '_'));
    let is_call = |word: &&str| word.strip_prefix("cu").is_some_and(|rest| rest.starts_with(char::is_uppercase));
    let mut source =
        String::from("#![no_std] #[panic_handler] fn panic(_: &core::panic::PanicInfo) -> ! { loop {} }\n");
    for name in BTreeSet::from_iter(words.filter(is_call).filter(|name| *name != missing)) {
        let rest = match name {
            "cuDriverGetVersion" => &format!("(version: &mut i32) -> i32 {{ *version = {version}; 0 }}"),
            _ => "() -> i32 { 100 }",
        };
        source += &format!("#[unsafe(no_mangle)] extern \"C\" fn {name}{rest}\n");
    }
    let folder = TempDir::new().unwrap();
    let [path, library] = ["mock.rs", "libcuda.so.1"].map(|name| folder.path().join(name));
    fs::write(&path, source).unwrap();
    let mut rustc = Command::new(env::var_os("RUSTC").unwrap_or_else(|| "rustc".into()));
    rustc.args(["--crate-type=cdylib", "-Cpanic=abort", "-O", "-o"]).args([library, path]).succeeds();
    folder
}

/// A process loads its driver once, so this test runs itself again for each mock.
#[test]
fn opening_a_gpu_needs_the_version_and_every_call() {
    const IS_OLD: &str = "MOCK_DRIVER_IS_OLD";
    if let Ok(is_old) = env::var(IS_OLD) {
        match (is_old.parse(), Device::cuda(0)) {
            (Ok(true), Err(Error::OldDriver { .. })) | (Ok(false), Err(Error::NoSuchGpu { count: 0, .. })) => return,
            (_, opened) => panic!("{opened:?}"),
        }
    }
    let run = |version, missing, is_old: bool| {
        let (driver, mut child) = (mock_driver(version, missing), Command::new(env::current_exe().unwrap()));
        child.args(["--exact", "old_driver::opening_a_gpu_needs_the_version_and_every_call"]);
        let output = child.env("LD_LIBRARY_PATH", driver.path()).env(IS_OLD, is_old.to_string()).output().unwrap();
        let stdout = String::from_utf8_lossy(&output.stdout);
        assert!(stdout.contains("ok. 1 passed"), "version {version} without `{missing}`: {stdout}");
    };
    // This one is accepted, so each of the others is refused for its one fault.
    run(OLDEST, "", false);
    OLD.into_iter().for_each(|(version, missing)| run(version, missing, true));
}

#[test]
fn the_program_says_what_to_install_and_auto_takes_the_cpu() {
    const REASON: &str = "the NVIDIA driver is too old: install version 535 or later";
    let model = Tiny::scripted(tokens("hi")).save();
    for (version, missing) in OLD {
        let driver = mock_driver(version, missing);
        let generate = |device| {
            let mut command = generate_on(device, model.path());
            command.args(["--max-tokens", "2"]).env("LD_LIBRARY_PATH", driver.path());
            command
        };
        generate("cuda").fails_with(&["cuda:0", REASON, "--device cpu"]);
        let (stdout, stderr) = generate("auto").succeeds();
        assert_eq!(stdout, "hi");
        assert!(stderr.starts_with(&format!("using cpu: {REASON}")), "{stderr}");
    }
}
