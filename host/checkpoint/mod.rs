//! Finds a checkpoint's files, in a folder or on the hub.

mod hub;
mod settings;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use hub::Repository;

pub(crate) use settings::Settings;

const WEIGHTS: &str = "model.safetensors";
const LFS_POINTER: &[u8] = b"version https://git-lfs.";
const HOW_TO_CONVERT: &str = "load it in transformers and call save_pretrained to write model.safetensors";

/// A model as transformers saves it.
pub(crate) enum Checkpoint {
    Folder(PathBuf),
    Hub(Repository),
}

impl Checkpoint {
    /// Takes `name` as a folder if there is one, and otherwise as an id on the hub.
    pub fn locate(name: &Path) -> Result<Self> {
        if name.is_dir() {
            return Ok(Self::Folder(name.to_owned()));
        }
        if name.exists() {
            return Err(Error::checkpoint(name, "not a folder; name the folder that holds config.json"));
        }
        match name.to_str().and_then(Repository::new) {
            Some(repository) => Ok(Self::Hub(repository)),
            None => Err(Error::checkpoint(name, "no such folder, and not a hub id such as openai-community/gpt2")),
        }
    }

    pub fn settings(&self) -> Result<Settings> {
        Settings::read(self.file("config.json")?)
    }

    pub fn tokenizer_file(&self) -> Result<PathBuf> {
        self.file("tokenizer.json")
    }

    pub fn weights_file(&self) -> Result<PathBuf> {
        if let Self::Folder(folder) = self
            && !folder.join(WEIGHTS).exists()
        {
            if folder.join("model.safetensors.index.json").exists() {
                return Err(Error::checkpoint(folder, "its weights are in shards, but only one file is supported"));
            }
            if folder.join("pytorch_model.bin").exists() {
                return Err(Error::checkpoint(folder, format!("pytorch_model.bin is not supported; {HOW_TO_CONVERT}")));
            }
        }
        self.file(WEIGHTS)
    }

    /// The path of a file that is there to be read, downloaded if need be.
    fn file(&self, name: &str) -> Result<PathBuf> {
        let path = match self {
            Self::Folder(folder) => folder.join(name),
            Self::Hub(repository) => repository.fetch(name)?,
        };
        // Opening a pipe would block.
        if !path.metadata().map_err(|error| Error::checkpoint(&path, error))?.is_file() {
            return Err(Error::checkpoint(&path, "not a regular file"));
        }
        if read_start(&path, LFS_POINTER.len())? == LFS_POINTER {
            return Err(Error::checkpoint(&path, "a git-lfs pointer, not the file itself; run `git lfs pull`"));
        }
        Ok(path)
    }
}

/// Reads a whole file, unless it is absurdly long for its kind.
pub(crate) fn read_bounded(path: &Path, mebibytes: usize) -> Result<Vec<u8>> {
    let bytes = read_start(path, (mebibytes << 20) + 1)?;
    if bytes.len() > mebibytes << 20 {
        return Err(Error::checkpoint(path, format!("larger than the limit of {mebibytes} MiB")));
    }
    Ok(bytes)
}

fn read_start(path: &Path, length: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(length as u64).read_to_end(&mut bytes))
        .map_err(|error| Error::checkpoint(path, error))?;
    Ok(bytes)
}
