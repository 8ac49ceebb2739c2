//! Which files hold a checkpoint's weights.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Checkpoint, HOW_TO_CONVERT, INDEX, Settings, WEIGHTS};
use crate::error::{Error, Result};

const PICKLES: [&str; 2] = ["pytorch_model.bin", "pytorch_model.bin.index.json"];

pub(crate) enum Shards {
    One(PathBuf),
    /// Each shard, with the tensors that the index places in it.
    Indexed {
        index: PathBuf,
        shards: Vec<(PathBuf, Vec<String>)>,
    },
}

impl Shards {
    /// As in transformers, `model.safetensors` comes before an index.
    pub fn find(checkpoint: &Checkpoint) -> Result<Self> {
        if let Checkpoint::Folder { weights: Some(name), .. } = checkpoint {
            return Self::named(checkpoint, name);
        }
        if let Some(path) = checkpoint.optional_file(WEIGHTS)? {
            return Ok(Self::One(path));
        }
        if let Some(index) = checkpoint.optional_file(INDEX)? {
            return Self::indexed(checkpoint, index);
        }
        if let Checkpoint::Folder { folder, .. } = checkpoint
            && let Some(pickle) = PICKLES.iter().map(|name| folder.join(name)).find(|path| path.exists())
        {
            return Err(refuse_pickle(&pickle));
        }
        checkpoint.file(WEIGHTS).map(Self::One)
    }

    /// One shard stands for all that its index lists.
    fn named(checkpoint: &Checkpoint, name: &str) -> Result<Self> {
        if is_index(name) {
            return Self::indexed(checkpoint, checkpoint.file(name)?);
        }
        match checkpoint.optional_file(INDEX)? {
            Some(index) if read_index(&index)?.contains_key(name) => Self::indexed(checkpoint, index),
            _ => checkpoint.file(name).map(Self::One),
        }
    }

    fn indexed(checkpoint: &Checkpoint, index: PathBuf) -> Result<Self> {
        let shards = read_index(&index)?.into_iter().map(|(name, tensors)| Ok((checkpoint.file(&name)?, tensors)));
        Ok(Self::Indexed { shards: shards.collect::<Result<_>>()?, index })
    }
}

/// The names of the tensors in each shard.
fn read_index(path: &Path) -> Result<BTreeMap<String, Vec<String>>> {
    let index = Settings::read(path.to_owned())?;
    let places: BTreeMap<String, String> = index.require("weight_map")?;
    let mut shards = BTreeMap::<_, Vec<_>>::new();
    for (tensor, shard) in places {
        if !super::hub::is_plain_name(&shard) {
            return Err(index.refuse(format!("the shard {shard:?} is not the name of a file beside the index")));
        }
        shards.entry(shard).or_default().push(tensor);
    }
    Ok(shards)
}

pub(super) fn is_index(name: &str) -> bool {
    name.ends_with(".safetensors.index.json")
}

pub(super) fn is_pickle(name: &str) -> bool {
    [".bin", ".bin.index.json", ".pt", ".pth"].iter().any(|ending| name.ends_with(ending))
}

pub(super) fn refuse_pickle(path: &Path) -> Error {
    Error::checkpoint(path, format!("PyTorch's own format is not supported; {HOW_TO_CONVERT}"))
}
