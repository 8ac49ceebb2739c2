//! The modules of a crate's last build, each under its entry's fingerprint.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{At, Result};
use crate::expansion::Entry;

/// PTX, and the copy of it that programs embed.
pub(crate) struct Module {
    pub text: Vec<u8>,
    pub compressed: Vec<u8>,
}

impl Module {
    /// Unrolled code shrinks to a quarter.
    pub fn new(text: String) -> Self {
        Self { compressed: lz4_flex::compress_prepend_size(text.as_bytes()), text: text.into_bytes() }
    }
}

pub(crate) struct Cache(PathBuf);

impl Cache {
    pub fn open(package: &Path) -> Result<Self> {
        let folder = package.join("modules");
        fs::create_dir_all(&folder).at(&folder)?;
        Ok(Self(folder))
    }

    pub fn get(&self, entry: &Entry) -> Option<Module> {
        let [text, compressed] = self.paths(entry).map(|path| fs::read(path).ok());
        Some(Module { text: text?, compressed: compressed? })
    }

    pub fn insert(&self, entry: &Entry, module: &Module) -> Result<()> {
        // An interrupted build must not leave half a file under a name that the next one trusts.
        let partial = self.0.join("partial");
        for (path, bytes) in self.paths(entry).iter().zip([&module.text, &module.compressed]) {
            fs::write(&partial, bytes).and_then(|()| fs::rename(&partial, path)).at(path)?;
        }
        Ok(())
    }

    /// Drops the modules of all other entries.
    pub fn retain(&self, entries: &[Entry]) -> Result<()> {
        let kept: HashSet<_> = entries.iter().flat_map(|entry| self.paths(entry)).collect();
        for file in fs::read_dir(&self.0).at(&self.0)? {
            let path = file.at(&self.0)?.path();
            if !kept.contains(&path) {
                fs::remove_file(&path).at(&path)?;
            }
        }
        Ok(())
    }

    fn paths(&self, entry: &Entry) -> [PathBuf; 2] {
        ["ptx", "lz4"].map(|extension| self.0.join(format!("{}.{:016x}.{extension}", entry.name, entry.fingerprint)))
    }
}
