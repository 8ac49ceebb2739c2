//! The one call to a compiler: cargo and stock rustc, with LLVM's NVPTX back end.

use std::env;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Output};

use crate::assembly::Assembly;
use crate::error::{At, Error, Result};
use crate::kernel_crate::KernelCrate;
use crate::{cargo, diagnostics, rust_source};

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
    "--check-cfg=cfg(tile_cached, values(any()))",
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
    let run = |offline| build(kernels, &package, target_dir, &rust_source, offline);
    let mut output = run(true)?;
    if !output.status.success() && output.stdout.is_empty() {
        // It stopped before compiling anything: the crates that the standard library lists may need fetching, once.
        output = run(false)?;
    }
    let messages = cargo::messages(&output.stdout);
    if !output.status.success() {
        // Cargo shows a build script's stderr if the script fails. What the nested cargo says adds nothing to rustc's errors.
        let errors = diagnostics::errors(&messages, &kernels.workspace);
        io::stderr().write_all(if errors.is_empty() { &output.stderr } else { errors.as_bytes() }).at("stderr")?;
        return Err(Error::Compile);
    }

    let mut assembly = Assembly::read(&messages, &kernels.folder_name())?;
    assembly.sources.retain(|source| !source.starts_with(target_dir) && !source.starts_with(&rust_source));
    Ok(assembly)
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

fn build(
    kernels: &KernelCrate,
    package: &Path,
    target_dir: &Path,
    rust_source: &Path,
    offline: bool,
) -> Result<Output> {
    let mut command = Command::new(cargo::variable("CARGO")?);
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
