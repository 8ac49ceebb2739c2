//! Collects what a build for the GPU left in its target folder.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::error::{At, Error, Result};

/// What rustc made of a crate.
pub(crate) struct Assembly {
    /// The PTX of each codegen unit.
    pub units: Vec<String>,
    /// The files that it came from.
    pub sources: Vec<PathBuf>,
}

impl Assembly {
    /// Reads that of the package in the folder of this name, given the `messages` of its build.
    pub fn read(messages: &[Value], folder_name: &str) -> Result<Self> {
        let (rlib, rmeta) = artifacts(messages, folder_name).ok_or(Error::NoArtifact)?;
        let dep_info = rlib.with_extension("d");
        let sources = prerequisites(&fs::read_to_string(&dep_info).at(&dep_info)?);
        Ok(Self { units: read_units(&rmeta)?, sources })
    }
}

/// The `.rlib` and `.rmeta` of the package in the folder of that name.
fn artifacts(messages: &[Value], folder_name: &str) -> Option<(PathBuf, PathBuf)> {
    let manifest = Path::new(folder_name).join("Cargo.toml");
    let is_ours = |path: &str| Path::new(path).ends_with(&manifest);
    let artifact = messages
        .iter()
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
    use crate::cargo;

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
        assert_eq!(
            artifacts(&cargo::messages(messages), "k-0"),
            Some(("libk.rlib".into(), "deps/libk-1.rmeta".into()))
        );
    }
}
