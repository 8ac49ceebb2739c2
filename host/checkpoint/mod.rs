//! Finds a checkpoint's files, in a folder or on the hub, and reads its settings, tokenizer, template and weights.

mod gguf;
mod hub;
mod settings;
mod shards;
mod template;
mod tokenizer;
pub mod weights;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
pub(crate) use gguf::Gguf;
use hub::Repository;

pub(crate) use settings::Settings;
pub(crate) use shards::Shards;
pub use template::Conversation;
pub(crate) use template::Template;
pub(crate) use tokenizer::{TextStream, Tokenizer, TokenizerFiles, Vocabulary};

pub(crate) const CONFIG: &str = "config.json";
const TOKENIZER: &str = "tokenizer.json";
const VOCABULARY: &str = "vocab.json";
const WEIGHTS: &str = "model.safetensors";
const INDEX: &str = "model.safetensors.index.json";
const LFS_POINTER: &[u8] = b"version https://git-lfs.";
const HOW_TO_CONVERT: &str = "load it in transformers and call save_pretrained to write model.safetensors";

/// A model as transformers saves it, or as GGUF.
pub(crate) enum Checkpoint {
    /// `weights` is the file in it that the user named, if any.
    Folder {
        folder: PathBuf,
        weights: Option<String>,
    },
    Hub(Repository),
    /// The name of a GGUF file, and where that is.
    Gguf(String, Box<Self>),
}

impl Checkpoint {
    /// Takes `name` as a folder or a file of weights if there is one, and otherwise as an id on the hub, which `:` and
    /// a GGUF file's type may follow, and then `@` and a revision.
    pub fn locate(name: &Path) -> Result<Self> {
        if name.is_dir() {
            return Self::in_folder(name);
        }
        let file = name.file_name().unwrap_or_default().to_string_lossy();
        let is_weights = file.ends_with(".safetensors") || shards::is_index(&file);
        let is_gguf = gguf::stem(&file).is_some() && !file.contains(':');
        if name.exists() {
            let folder = name.parent().unwrap_or(name).to_owned();
            // Ollama's files have no extension.
            if is_gguf || !is_weights && name.is_file() && read_start(name, gguf::MAGIC.len())? == gguf::MAGIC {
                return Ok(Self::Gguf(file.into_owned(), Box::new(Self::Folder { folder, weights: None })));
            }
            return match is_weights {
                true => Ok(Self::Folder { folder, weights: Some(file.into_owned()) }),
                false if shards::is_pickle(&file) => Err(shards::refuse_pickle(name)),
                false => Err(Error::checkpoint(name, "not a folder or a .safetensors file, nor GGUF")),
            };
        }
        match name.to_str().filter(|_| !is_weights && !is_gguf).and_then(Repository::parse) {
            Some((id, None, revision)) => Repository::open(id, revision).map(Self::Hub),
            Some((id, Some(tag), revision)) => {
                Repository::open_gguf(id, tag, revision).map(|(hub, file)| Self::Gguf(file, Box::new(Self::Hub(hub))))
            }
            None => Err(Error::checkpoint(name, "no such folder or file, and not a hub id like openai-community/gpt2")),
        }
    }

    /// A folder with no config stands for the one GGUF model in it.
    fn in_folder(path: &Path) -> Result<Self> {
        let folder = Self::Folder { folder: path.to_owned(), weights: None };
        let files = if path.join(CONFIG).symlink_metadata().is_ok() { Vec::new() } else { files_in(path) };
        if !files.iter().any(|file| gguf::stem(file).is_some()) {
            return Ok(folder);
        }
        Ok(Self::Gguf(
            gguf::choose(&files, None).map_err(|problem| Error::checkpoint(path, problem))?,
            Box::new(folder),
        ))
    }

    /// Its headers, if it is GGUF.
    pub fn gguf(&self) -> Result<Option<Gguf>> {
        if let Self::Gguf(name, place) = self { Gguf::open(place, name).map(Some) } else { Ok(None) }
    }

    /// The path of a file that is there to be read, downloaded if need be.
    pub fn file(&self, name: &str) -> Result<PathBuf> {
        readable(match self {
            Self::Folder { folder, .. } => folder.join(name),
            Self::Hub(repository) => repository.fetch(name)?,
            Self::Gguf(_, place) => return place.file(name),
        })
    }

    /// The same for a file that a checkpoint need not have.
    pub fn optional_file(&self, name: &str) -> Result<Option<PathBuf>> {
        let path = match self {
            // A broken link is a damaged file, not an absent one.
            Self::Folder { folder, .. } => Some(folder.join(name)).filter(|path| path.symlink_metadata().is_ok()),
            Self::Hub(repository) => repository.fetch_optional(name)?,
            Self::Gguf(..) => None,
        };
        path.map(readable).transpose()
    }

    pub fn optional_settings(&self, name: &str) -> Result<Option<Settings>> {
        self.optional_file(name)?.map(Settings::read).transpose()
    }
}

/// The names in a folder, if it can be listed.
fn files_in(folder: &Path) -> Vec<String> {
    folder.read_dir().into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().into_string().ok()).collect()
}

fn readable(path: PathBuf) -> Result<PathBuf> {
    // Opening a pipe would block.
    if !path.metadata().map_err(|error| Error::checkpoint(&path, error))?.is_file() {
        return Err(Error::checkpoint(&path, "not a regular file"));
    }
    if read_start(&path, LFS_POINTER.len())? == LFS_POINTER {
        return Err(Error::checkpoint(&path, "a git-lfs pointer, not the file itself; run `git lfs pull`"));
    }
    Ok(path)
}

/// A whole file, unless it is absurdly long for its kind. It is UTF-8 unless a byte-order mark says otherwise, and a
/// line's end counts as one byte.
fn read_text(path: &Path, mebibytes: usize) -> Result<String> {
    let (limit, too_large) =
        (mebibytes << 20, || Error::checkpoint(path, format!("larger than the limit of {mebibytes} MiB")));
    if path.metadata().is_ok_and(|file| file.len() > 2 * limit as u64) {
        return Err(too_large());
    }
    let bytes = read_start(path, 2 * limit + 1)?;
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, ..) if text.len() > limit && text.len() - text.matches("\r\n").count() > limit => Err(too_large()),
        (_, encoding, true) => Err(Error::checkpoint(path, format!("not valid {}; save it as UTF-8", encoding.name()))),
        (text, ..) => Ok(text.into_owned()),
    }
}

fn read_start(path: &Path, length: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(length as u64).read_to_end(&mut bytes))
        .map_err(|error| Error::checkpoint(path, error))?;
    Ok(bytes)
}
