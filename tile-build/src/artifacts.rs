//! Collects what a build for the GPU left in its target folder.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde_json::Value;

use crate::error::{At, Error, Result};

/// The messages in which cargo lists the files of each package.
pub(crate) struct Artifacts<'a> {
    kernels: &'a Value,
    dependencies: Vec<&'a Value>,
}

impl<'a> Artifacts<'a> {
    /// The kernel crate is the package in the folder of this name.
    pub fn new(messages: &'a [Value], folder_name: &str) -> Result<Self> {
        let manifest = Path::new(folder_name).join("Cargo.toml");
        let is_ours = |path: &str| Path::new(path).ends_with(&manifest);
        let (ours, dependencies): (Vec<_>, _) = messages
            .iter()
            .filter(|message| message["filenames"].is_array())
            .partition(|message| message["manifest_path"].as_str().is_some_and(is_ours));
        Ok(Self { kernels: ours.first().ok_or(Error::NoArtifact)?, dependencies })
    }

    /// The files that the build read, given the `folder` of its target and profile.
    pub fn sources(&self, folder: &Path) -> Result<Vec<PathBuf>> {
        let name = self.kernels["target"]["name"].as_str().ok_or(Error::NoArtifact)?;
        let dep_info = folder.join(format!("lib{name}.d"));
        Ok(prerequisites(&fs::read_to_string(&dep_info).at(&dep_info)?))
    }

    /// The dependencies' files in `folder`, each with the time at which it was built.
    pub fn dependencies(&self, folder: &Path) -> Result<BTreeMap<&'a Path, SystemTime>> {
        let files = self.dependencies.iter().flat_map(|message| files(message));
        files.filter(|file| file.starts_with(folder)).map(|file| Ok((file, modified(file)?))).collect()
    }

    /// The PTX of each of the kernel crate's codegen units.
    pub fn units(&self) -> Result<Vec<String>> {
        let rmeta = files(self.kernels).find(|file| file.extension().is_some_and(|extension| extension == "rmeta"));
        read_units(rmeta.ok_or(Error::NoArtifact)?)
    }
}

fn files(message: &Value) -> impl Iterator<Item = &Path> {
    message["filenames"].as_array().into_iter().flatten().filter_map(Value::as_str).map(Path::new)
}

pub(crate) fn modified(path: &Path) -> Result<SystemTime> {
    fs::metadata(path).and_then(|file| file.modified()).at(path)
}

/// Beside `libNAME.rmeta` lie `NAME.d` and a `NAME.UNIT.s` for each unit.
fn read_units(rmeta: &Path) -> Result<Vec<String>> {
    let name = rmeta.file_stem().and_then(|stem| stem.to_str()?.strip_prefix("lib"));
    let (folder, name) = rmeta.parent().zip(name).ok_or(Error::NoArtifact)?;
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
        let messages =
            br#"{"reason":"","manifest_path":"/core/Cargo.toml","filenames":["libcore.rlib","libcore.rmeta"]}
{"reason":"","manifest_path":"/packages/k-0/Cargo.toml","message":{"level":"warning"}}
{"reason":"","manifest_path":"/packages/k-0/Cargo.toml","filenames":["libk.rlib","deps/libk-1.rmeta"]}
{"reason":"","manifest_path":"/half/Cargo.toml","filenames":["libhalf.rlib","libhalf.rmeta"]}
{"reason":"build-finished","success":true}"#;
        let (messages, _) = cargo::messages(messages);
        let artifacts = Artifacts::new(&messages, "k-0").unwrap();
        assert!(files(artifacts.kernels).eq(["libk.rlib", "deps/libk-1.rmeta"]));
        assert_eq!(artifacts.dependencies.len(), 2);
    }
}
