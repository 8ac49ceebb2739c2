//! Weights in a checkpoint's safetensors files.

use std::collections::HashMap;
use std::path::PathBuf;

use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::TensorInfo;

use super::convert::{Layout, convert};
use super::file::TensorFile;
use super::{Weight, WeightSource};
use crate::checkpoint::Shards;
use crate::error::{Error, Result};

/// Each tensor is mapped only while it is converted, so the files never stay resident.
pub(crate) struct MappedWeights {
    /// The file that lists the tensors: the only one, or the index.
    listing: PathBuf,
    files: Vec<TensorFile>,
    /// Which of the files holds each tensor.
    places: HashMap<String, usize>,
    prefix: &'static str,
}

impl MappedWeights {
    /// Reads every file's header. Names are looked up with and without `prefix`.
    pub fn open(shards: Shards, prefix: &'static str) -> Result<Self> {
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
        Ok(Self { listing, files, places, prefix })
    }

    /// Whether both tensors are stored, with different values.
    pub fn differ(&self, first: &str, second: &str) -> Result<bool> {
        let (Ok((first_file, first)), Ok((second_file, second))) = (self.find(first), self.find(second)) else {
            return Ok(false);
        };
        Ok(*first_file.bytes(first)? != *second_file.bytes(second)?)
    }

    /// Refuses a tensor that could not be read in this shape, from the header alone.
    pub fn check(&self, name: &str, stored_shape: &[usize]) -> Result<()> {
        let (file, tensor) = self.find(name)?;
        let refuse = |problem: String| Err(Error::checkpoint(&file.path, format!("tensor {name} {problem}")));
        if tensor.shape != stored_shape {
            return refuse(format!("has shape {:?}, but config.json implies {stored_shape:?}", tensor.shape));
        }
        if !matches!(tensor.dtype, Dtype::F32 | Dtype::F16 | Dtype::BF16) {
            return refuse(format!("is {:?}, but only F32, F16 and BF16 are supported", tensor.dtype));
        }
        Ok(())
    }

    fn find(&self, name: &str) -> Result<(&TensorFile, &TensorInfo)> {
        let missing = |path, caller| Error::checkpoint(path, format!("tensor {name} is missing, though {caller} it"));
        let (stored_name, &place) = (self.places.get_key_value(name))
            .or_else(|| self.places.get_key_value(&format!("{}{name}", self.prefix)))
            .ok_or_else(|| missing(&self.listing, "config.json calls for"))?;
        let file = &self.files[place];
        Ok((file, file.header.info(stored_name).ok_or_else(|| missing(&file.path, "the index lists"))?))
    }

    fn load<T: Weight>(&self, name: &str, stored_shape: &[usize], layout: Layout) -> Result<Vec<T>> {
        self.check(name, stored_shape)?;
        let (file, tensor) = self.find(name)?;
        let bytes = file.bytes(tensor)?;
        Ok(match tensor.dtype {
            Dtype::F16 => convert(&bytes, layout, |bytes| f16::from_le_bytes(bytes).to_f32()),
            Dtype::BF16 => convert(&bytes, layout, |bytes| bf16::from_le_bytes(bytes).to_f32()),
            _ => convert(&bytes, layout, f32::from_le_bytes),
        })
    }
}

impl WeightSource for MappedWeights {
    fn contains(&self, name: &str) -> bool {
        self.find(name).is_ok()
    }

    fn read<T: Weight>(&self, name: &str, shape: &[usize]) -> Result<Vec<T>> {
        self.load(name, shape, Layout::Same)
    }

    fn read_transposed<T: Weight>(&self, name: &str, [rows, columns]: [usize; 2]) -> Result<Vec<T>> {
        self.load(name, &[columns, rows], Layout::Transposed { columns })
    }
}
