//! The calls to a compiler: cargo and stock rustc, with LLVM's NVPTX back end.

use std::env;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use crate::artifacts::Artifacts;
use crate::error::{At, Error, Result};
use crate::expansion::hash;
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

/// A kernel crate's turn at a target folder, which other builds may be using too.
pub(crate) struct Compiler<'a> {
    kernels: &'a KernelCrate,
    target_dir: &'a Path,
    rust_source: PathBuf,
    /// The folder of the package that stands for the crate.
    pub package: PathBuf,
    /// Cargo's own lock would end before the output has been read.
    _lock: File,
}

/// A crate as the GPU's build sees it.
pub(crate) struct Expansion {
    /// The source, with macros expanded and `cfg`s applied.
    pub text: String,
    /// The files that it and its dependencies came from.
    pub sources: Vec<PathBuf>,
    /// A hash of the compiler, its settings and the dependencies.
    pub context: u64,
}

impl<'a> Compiler<'a> {
    pub fn new(kernels: &'a KernelCrate, target_dir: &'a Path) -> Result<Self> {
        let rust_source = rust_source::find()?;
        let package = target_dir.join("packages").join(kernels.folder_name());
        fs::create_dir_all(&package).at(&package)?;

        let lock_path = target_dir.join("lock");
        let lock = File::create(&lock_path).at(&lock_path)?;
        lock.lock().at(&lock_path)?;

        write_package(kernels, &package, target_dir)?;
        Ok(Self { kernels, target_dir, rust_source, package, _lock: lock })
    }

    /// Builds the dependencies, and takes the crate only as far as its macros.
    pub fn expand(&self) -> Result<Expansion> {
        let run = |offline| self.run(&["-Zunpretty=expanded"], offline);
        let mut output = run(true)?;
        if !output.status.success() && output.stdout.is_empty() {
            // It stopped before compiling anything: the crates that the standard library lists may need fetching, once.
            output = run(false)?;
        }
        if !output.status.success() {
            // A build goes on past a macro's error, and so finds the other kernels' mistakes too.
            return self.compile(&[]).and_then(|_| self.fail(&output));
        }

        let (messages, text) = cargo::messages(&output.stdout);
        let artifacts = Artifacts::new(&messages, &self.kernels.folder_name())?;
        let folder = self.target_dir.join(TARGET).join("release");
        let mut sources = artifacts.sources(&folder)?;
        sources.retain(|source| !source.starts_with(self.target_dir) && !source.starts_with(&self.rust_source));
        // Cargo names a dependency's files after the compiler and its settings.
        let context = hash((KERNEL_FLAGS, self.kernels.manifest(), artifacts.dependencies(&folder)?));
        Ok(Expansion { text, sources, context })
    }

    /// The PTX of each codegen unit, for all the entries of `#[kernel]` but the `cached` ones, and for all others.
    pub fn compile(&self, cached: &[&str]) -> Result<Vec<String>> {
        // In a file, because a command line has a limit, and cargo would keep the artifacts of each different one.
        let path = self.package.join("arguments");
        let mut arguments: String = cached.iter().map(|entry| format!("--cfg=tile_cached=\"{entry}\"\n")).collect();
        if !cached.is_empty() {
            // What only those entries use now looks unused, and the crate may deny that.
            arguments += "--cap-lints=allow\n";
        }
        fs::write(&path, arguments).at(&path)?;
        // Cargo sees that the file has changed only if it is one of the crate's sources.
        let tracked = format!("-Zcrate-attr=doc = include_str!({path:?})");

        let flags = ["--emit=asm", &format!("@{}", path.display()), &tracked];
        let output = self.run(&flags, true)?;
        let (messages, _) = cargo::messages(&output.stdout);
        if output.status.success() {
            return Artifacts::new(&messages, &self.kernels.folder_name())?.units();
        }
        if diagnostics::has_assertion(&messages) {
            // rustc names the call that led to a failed assertion only if it has not inlined that call, and the
            // kernel only if it has not shortened the types.
            let tracing = ["-Zinline-mir=no", "-Zwrite-long-types-to-disk=no"];
            let output = self.run(&[&flags[..], &tracing].concat(), true)?;
            if !output.status.success() {
                return self.fail(&output);
            }
        }
        self.fail(&output)
    }

    /// Cargo shows a build script's stderr if the script fails. What the nested cargo says adds nothing to rustc's
    /// errors.
    fn fail<T>(&self, output: &Output) -> Result<T> {
        let (messages, _) = cargo::messages(&output.stdout);
        let errors = diagnostics::errors(&messages, self.kernels.source_folder(), &self.kernels.workspace);
        io::stderr().write_all(if errors.is_empty() { &output.stderr } else { errors.as_bytes() }).at("stderr")?;
        Err(Error::compile(rust_source::release()?))
    }

    /// Runs cargo, with more `flags` for the kernel crate.
    fn run(&self, flags: &[&str], offline: bool) -> Result<Output> {
        let mut command = Command::new(cargo::variable("CARGO")?);
        for (name, _) in env::vars_os() {
            if HOST_VARIABLES.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command
            .current_dir(&self.package)
            .envs(SETTINGS.iter().copied())
            .env("CARGO_ENCODED_RUSTFLAGS", FLAGS.join("\x1f"))
            .env("CARGO_TARGET_DIR", self.target_dir)
            .env("CARGO_BUILD_BUILD_DIR", self.target_dir)
            // Despite its name, the only way to show cargo a `library` folder outside the sysroot.
            .env("__CARGO_TESTS_ONLY_SRC_ROOT", &self.rust_source)
            .args(["rustc", "--quiet", "--release", "--lib", "--target", TARGET, "-Zbuild-std=core"])
            .args(["--message-format=json", "--no-default-features"])
            .args(["--features", &self.kernels.enabled_features])
            .args(offline.then_some("--offline"))
            .arg("--")
            .args(KERNEL_FLAGS)
            .args(flags);
        command.output().at(command.get_program())
    }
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
