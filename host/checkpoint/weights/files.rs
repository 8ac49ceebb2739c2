//! Weights in a checkpoint's safetensors files.

use std::collections::HashMap;
use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rayon::prelude::*;
use safetensors::tensor::TensorInfo;

use super::convert::Stored;
use super::file::TensorFile;
use super::{Weight, WeightSource};
use crate::checkpoint::Shards;
use crate::error::{Error, Result};

const PROGRESS: &str = "loading {wide_bar} {bytes}/{total_bytes} {bytes_per_sec}";
/// The elements that are read at once. Their bytes are still in the processor's cache when they are converted.
const READ_LENGTH: usize = 1 << 16;

/// No part of a file stays resident once it has been read.
pub(crate) struct WeightFiles {
    /// The file that lists the tensors: the only one, or the index.
    listing: PathBuf,
    files: Vec<TensorFile>,
    /// Which of the files holds each tensor.
    places: HashMap<String, usize>,
    prefixes: &'static [&'static str],
    /// Shown if stderr is a terminal.
    progress: ProgressBar,
}

impl WeightFiles {
    /// Reads every file's header. Names are looked up as they are, and after each of `prefixes`.
    pub fn open(shards: Shards, prefixes: &'static [&'static str]) -> Result<Self> {
        let (mut files, mut places) = (Vec::new(), HashMap::new());
        let listing = match shards {
            Shards::One(path) => {
                files.push(TensorFile::open(path.clone())?);
                places.extend(files[0].header.tensors().into_keys().map(|name| (name, 0)));
                path
            }
            Shards::Indexed { index, shards } => {
                for (path, names) in shards {
                    places.extend(names.into_iter().map(|name| (name, files.len())));
                    files.push(TensorFile::open(path)?);
                }
                index
            }
        };
        let style = ProgressStyle::with_template(PROGRESS).expect("the template is valid");
        let progress = ProgressBar::new(files.iter().map(|file| file.header.data_len() as u64).sum());
        let progress = progress.with_style(style).with_finish(ProgressFinish::AndClear);
        Ok(Self { listing, files, places, prefixes, progress })
    }

    /// Whether both tensors are stored, with different values.
    pub fn differ(&self, first: &str, second: &str) -> Result<bool> {
        let (Ok((first_file, first)), Ok((second_file, second))) = (self.find(first), self.find(second)) else {
            return Ok(false);
        };
        let length = |tensor: &TensorInfo| tensor.data_offsets.1 - tensor.data_offsets.0;
        let (mut ours, mut theirs) = (vec![0; READ_LENGTH], vec![0; READ_LENGTH]);
        for start in (0..length(first)).step_by(READ_LENGTH).take_while(|_| length(first) == length(second)) {
            let count = READ_LENGTH.min(length(first) - start);
            first_file.read(first, start, &mut ours[..count])?;
            second_file.read(second, start, &mut theirs[..count])?;
            if ours != theirs {
                return Ok(true);
            }
        }
        Ok(length(first) != length(second))
    }

    /// Refuses a tensor that could not be read in this shape, from the header alone.
    pub fn check(&self, name: &str, stored_shape: &[usize]) -> Result<()> {
        self.checked(name, stored_shape).map(drop)
    }

    fn checked(&self, name: &str, stored_shape: &[usize]) -> Result<(&TensorFile, &TensorInfo, Stored)> {
        let (file, tensor) = self.find(name)?;
        let refuse = |problem: String| Err(Error::checkpoint(&file.path, format!("tensor {name} {problem}")));
        if tensor.shape != stored_shape {
            return refuse(format!("has shape {:?}, but config.json implies {stored_shape:?}", tensor.shape));
        }
        match Stored::new(tensor.dtype) {
            Some(stored) => Ok((file, tensor, stored)),
            None => refuse(format!("is {:?}, but only F32, F16 and BF16 are supported", tensor.dtype)),
        }
    }

    fn find(&self, name: &str) -> Result<(&TensorFile, &TensorInfo)> {
        let missing = |path, caller| Error::checkpoint(path, format!("tensor {name} is missing, though {caller} it"));
        let (stored_name, &place) = (self.places.get_key_value(name))
            .or_else(|| self.prefixes.iter().find_map(|prefix| self.places.get_key_value(&format!("{prefix}{name}"))))
            .ok_or_else(|| missing(&self.listing, "config.json calls for"))?;
        let file = &self.files[place];
        Ok((file, file.header.info(stored_name).ok_or_else(|| missing(&file.path, "the index lists"))?))
    }
}

impl WeightSource for WeightFiles {
    fn contains(&self, name: &str) -> bool {
        self.find(name).is_ok()
    }

    fn read<T: Weight>(&self, name: &str, shape: &[usize], start: usize, weights: &mut [T]) -> Result<()> {
        let (file, tensor, stored) = self.checked(name, shape)?;
        let mut bytes = vec![0; weights.len().min(READ_LENGTH) * stored.size()];
        for (first, weights) in (start..).step_by(READ_LENGTH).zip(weights.chunks_mut(READ_LENGTH)) {
            let bytes = &mut bytes[..weights.len() * stored.size()];
            file.read(tensor, first * stored.size(), bytes)?;
            stored.convert(bytes, weights);
        }
        self.progress.inc((weights.len() * stored.size()) as u64);
        Ok(())
    }

    fn read_transposed<T: Weight>(&self, name: &str, [rows, columns]: [usize; 2]) -> Result<Vec<T>> {
        let (file, tensor, stored) = self.checked(name, &[columns, rows])?;
        let mut bytes = vec![0; rows * columns * stored.size()];
        let parts = bytes.par_chunks_mut(READ_LENGTH).enumerate();
        parts.try_for_each(|(part, bytes)| file.read(tensor, part * READ_LENGTH, bytes))?;
        self.progress.inc(bytes.len() as u64);
        Ok(stored.transposed(&bytes, columns))
    }
}
