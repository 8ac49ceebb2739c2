//! GGUF, which holds a whole model: its config, tokenizer and template as metadata, and its weights.

mod header;
mod names;

use std::fs::File;

use super::weights::{TensorFile, WeightFiles};
use super::{Checkpoint, Settings};
use crate::error::{Error, Result};
pub(super) use header::MAGIC;
pub(super) use names::{choose, stem};

pub(crate) struct Gguf {
    pub keys: Settings,
    pub weights: WeightFiles,
}

impl Gguf {
    /// Reads the header of the checkpoint's file with this `name`, and of any other splits.
    pub(super) fn open(checkpoint: &Checkpoint, name: &str) -> Result<Self> {
        let (names, mut files, mut first) = (names::splits(name), Vec::new(), None);
        for (number, name) in names.iter().enumerate() {
            let path = checkpoint.file(name)?;
            let unreadable = |error| Error::checkpoint(&path, error);
            let file = File::open(&path).map_err(unreadable)?;
            let header = header::read(&file, file.metadata().map_err(unreadable)?.len());
            let header::Header { keys, entries } = header.map_err(|problem| Error::checkpoint(&path, problem))?;
            let keys = Settings::new(path.clone(), keys);
            let (own, count) =
                (keys.get::<u16>("split.no")?.unwrap_or(0), keys.get::<u16>("split.count")?.unwrap_or(1).max(1));
            if (usize::from(own), usize::from(count)) != (number, names.len()) {
                let own = u32::from(own) + 1;
                return Err(keys.refuse(format!(
                    "it is split {own} of {count}, so its name must end in -{own:05}-of-{count:05}.gguf"
                )));
            }
            first.get_or_insert(keys);
            files.push(TensorFile { path, file, entries });
        }
        Ok(Self { keys: first.unwrap_or_default(), weights: WeightFiles::new(files, "its metadata") })
    }
}
