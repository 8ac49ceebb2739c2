//! The one call to a compiler: cargo and stock rustc, with LLVM's NVPTX back end.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, str};

use serde_json::Value;

use crate::error::{At, Error, Result};
use crate::kernel_crate::KernelCrate;
use crate::script::variable;
use crate::{diagnostics, rust_source};

const TARGET: &str = "nvptx64-nvidia-cuda";

/// For every crate that runs on the GPU, `core` included.
const FLAGS: &[&str] = &[
    "-Ctarget-cpu=sm_90a",
    // The oldest ISA with wgmma and TMA; it loads on drivers from 535.
    "-Ctarget-feature=+ptx82",
    "-Zunstable-options",
    "-Cpanic=immediate-abort",
    // A loop over a tile that stays rolled puts the tile in local memory.
    "-Cllvm-args=-unroll-threshold=20000",
    // Contracts `a * b + c`, as nvcc does.
    "-Cllvm-args=-nvptx-fma-level=2",
    // Gives each codegen unit its own copy of all that it calls, so units compile in parallel and need no linker.
    "-Zcross-crate-inline-threshold=always",
];

/// For the kernel crate alone.
const KERNEL_FLAGS: &[&str] = &[
    "--emit=asm",
    "-Zcrate-attr=feature(abi_ptx, asm_experimental_arch, stdarch_nvptx, link_llvm_intrinsics, core_float_math)",
    "-Zcrate-attr=allow(internal_features, unused_features)",
];

/// Given as variables, which outrank whatever the user has configured for the host.
const SETTINGS: &[(&str, &str)] = &[
    ("CARGO_PROFILE_RELEASE_OPT_LEVEL", "3"),
    ("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "16"),
    ("CARGO_PROFILE_RELEASE_LTO", "off"),
    ("CARGO_PROFILE_RELEASE_DEBUG", "false"),
    ("CARGO_PROFILE_RELEASE_DEBUG_ASSERTIONS", "false"),
    ("CARGO_PROFILE_RELEASE_OVERFLOW_CHECKS", "false"),
    ("CARGO_INCREMENTAL", "0"),
    ("RUSTC_WRAPPER", ""),
    ("RUSTC_WORKSPACE_WRAPPER", ""),
    // The target's ABI and inline assembly are unstable.
    ("RUSTC_BOOTSTRAP", "1"),
];

/// Prefixes of the variables that describe the host's build.
const HOST_VARIABLES: &[&str] =
    &["CARGO_BUILD_", "CARGO_CFG_", "CARGO_FEATURE_", "CARGO_PROFILE_", "CARGO_TARGET_", "OUT_DIR", "RUSTFLAGS"];

/// What rustc made of a crate.
pub(crate) struct Assembly {
    /// The PTX of each codegen unit.
    pub units: Vec<String>,
    /// The files that it came from.
    pub sources: Vec<PathBuf>,
}

/// Compiles `kernels` in `target_dir`, which other builds may be using too.
pub(crate) fn compile(kernels: &KernelCrate, target_dir: &Path) -> Result<Assembly> {
    let rust_source = rust_source::find()?;
    let package = target_dir.join("packages").join(kernels.folder_name());
    fs::create_dir_all(&package).at(&package)?;

    // Cargo's own lock would end before the output has been read.
    let lock_path = target_dir.join("lock");
    let lock = File::create(&lock_path).at(&lock_path)?;
    lock.lock().at(&lock_path)?;

    write_package(kernels, &package, target_dir)?;
    let run = |offline| cargo(kernels, &package, target_dir, &rust_source, offline);
    let mut output = run(true)?;
    if !output.status.success() && output.stdout.is_empty() {
        // It stopped before compiling anything: the crates that the standard library lists may need fetching, once.
        output = run(false)?;
    }
    if !output.status.success() {
        // Cargo shows a build script's stderr if the script fails. What the nested cargo says adds nothing to rustc's errors.
        let errors = diagnostics::errors(&output.stdout, &kernels.workspace);
        io::stderr().write_all(if errors.is_empty() { &output.stderr } else { errors.as_bytes() }).at("stderr")?;
        return Err(Error::Compile);
    }

    let (rlib, rmeta) = artifacts(&output.stdout, &kernels.folder_name()).ok_or(Error::NoArtifact)?;
    let dep_info = rlib.with_extension("d");
    let mut sources = prerequisites(&fs::read_to_string(&dep_info).at(&dep_info)?);
    sources.retain(|source| !source.starts_with(target_dir) && !source.starts_with(&rust_source));
    Ok(Assembly { units: read_units(&rmeta)?, sources })
}

fn write_package(kernels: &KernelCrate, package: &Path, target_dir: &Path) -> Result<()> {
    let manifest = package.join("Cargo.toml");
    fs::write(&manifest, kernels.manifest()).at(&manifest)?;

    // The host's lock file picks versions that are already fetched. Cargo drops the entries that it does not need.
    let mut workspaces = [kernels.workspace.as_path()].into_iter().chain(target_dir.ancestors());
    if let Some(versions) = workspaces.find_map(|workspace| fs::read(workspace.join("Cargo.lock")).ok()) {
        let path = package.join("Cargo.lock");
        fs::write(&path, versions).at(&path)?;
    }
    Ok(())
}

fn cargo(
    kernels: &KernelCrate,
    package: &Path,
    target_dir: &Path,
    rust_source: &Path,
    offline: bool,
) -> Result<Output> {
    let mut command = Command::new(variable("CARGO")?);
    for (name, _) in env::vars_os() {
        if HOST_VARIABLES.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    command
        .current_dir(package)
        .envs(SETTINGS.iter().copied())
        .env("CARGO_ENCODED_RUSTFLAGS", FLAGS.join("\x1f"))
        .env("CARGO_TARGET_DIR", target_dir)
        .env("CARGO_BUILD_BUILD_DIR", target_dir)
        // Despite its name, the only way to show cargo a `library` folder outside the sysroot.
        .env("__CARGO_TESTS_ONLY_SRC_ROOT", rust_source)
        .args(["rustc", "--quiet", "--release", "--lib", "--target", TARGET, "-Zbuild-std=core"])
        .args(["--message-format=json", "--no-default-features"])
        .args(["--features", &kernels.enabled_features])
        .args(offline.then_some("--offline"))
        .arg("--")
        .args(KERNEL_FLAGS);
    command.output().at(command.get_program())
}

/// The `.rlib` and `.rmeta` of the package in the folder of that name.
fn artifacts(messages: &[u8], folder_name: &str) -> Option<(PathBuf, PathBuf)> {
    let manifest = Path::new(folder_name).join("Cargo.toml");
    let is_ours = |path: &str| Path::new(path).ends_with(&manifest);
    let mut messages = str::from_utf8(messages).ok()?.lines().flat_map(serde_json::from_str::<Value>);
    let artifact = messages
        .find(|message| message["filenames"].is_array() && message["manifest_path"].as_str().is_some_and(is_ours))?;
    let files = artifact["filenames"].as_array()?;
    let file = |suffix| files.iter().filter_map(Value::as_str).find(|file| file.ends_with(suffix)).map(PathBuf::from);
    file(".rlib").zip(file(".rmeta"))
}

/// Beside `libNAME.rmeta` lie `NAME.d` and a `NAME.UNIT.s` for each unit.
fn read_units(rmeta: &Path) -> Result<Vec<String>> {
    let name = rmeta.file_stem().and_then(|stem| stem.to_str()?.strip_prefix("lib"));
    let (folder, name) = rmeta.parent().zip(name).ok_or(Error::NoArtifact)?;
    let modified = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).at(path);
    // rustc writes this before any unit, and leaves the units of earlier runs lying about.
    let started = modified(&folder.join(format!("{name}.d")))?;

    let mut paths = Vec::new();
    for file in fs::read_dir(folder).at(folder)? {
        let file = file.at(folder)?;
        let is_unit = file.file_name().to_str().is_some_and(|file| file.starts_with(name) && file.ends_with(".s"));
        if is_unit && modified(&file.path())? >= started {
            paths.push(file.path());
        }
    }
    paths.sort();
    paths.iter().map(|path| fs::read_to_string(path).at(path)).collect()
}

/// The files after the colon of a Makefile rule, in which a backslash escapes a space.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let rule = rule.replace("\\ ", "\0");
    rule.split_ascii_whitespace().skip(1).map(|path| path.replace('\0', " ").into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prerequisites_may_hold_spaces() {
        let files = prerequisites("/my\\ target/libk.rlib: /my\\ crate/lib.rs /dsl/lib.rs\n");
        assert_eq!(files, [Path::new("/my crate/lib.rs"), Path::new("/dsl/lib.rs")]);
    }

    #[test]
    fn a_dependency_may_finish_after_the_kernel_crate() {
        let messages = br#"{"manifest_path":"/core/Cargo.toml","filenames":["libcore.rlib","libcore.rmeta"]}
            {"manifest_path":"/packages/k-0/Cargo.toml","message":{"level":"warning"}}
            {"manifest_path":"/packages/k-0/Cargo.toml","filenames":["libk.rlib","deps/libk-1.rmeta"]}
            {"manifest_path":"/half/Cargo.toml","filenames":["libhalf.rlib","libhalf.rmeta"]}
            {"reason":"build-finished","success":true}"#;
        assert_eq!(artifacts(messages, "k-0"), Some(("libk.rlib".into(), "deps/libk-1.rmeta".into())));
    }
}
