//! Weights in a safetensors file.

use std::fs::File;
use std::path::{Path, PathBuf};

use half::{bf16, f16};
use memmap2::{Mmap, MmapOptions};
use safetensors::tensor::{Metadata, TensorInfo};
use safetensors::{Dtype, SafeTensorError, SafeTensors};

use super::convert::{Layout, convert};
use super::{Weight, WeightSource};
use crate::error::{Error, Result};

/// A safetensors file. Each tensor is mapped only while it is converted, so the file never stays resident.
pub(crate) struct MappedWeights {
    path: PathBuf,
    file: File,
    header: Metadata,
    data_offset: usize,
    prefix: &'static str,
}

impl MappedWeights {
    /// Reads the header and checks it against the file's length. Names are looked up with and without `prefix`.
    pub fn open(path: &Path, prefix: &'static str) -> Result<Self> {
        let unreadable = |error| Error::checkpoint(path, error);
        let file = File::open(path).map_err(unreadable)?;
        let bytes = map(&file, &MmapOptions::new()).map_err(unreadable)?;
        let (header_length, header) = SafeTensors::read_metadata(&bytes).map_err(|error| match error {
            SafeTensorError::HeaderTooSmall
            | SafeTensorError::InvalidHeaderLength
            | SafeTensorError::MetadataIncompleteBuffer => Error::checkpoint(
                path,
                format!("truncated or damaged: its header does not match its {} bytes; download it again", bytes.len()),
            ),
            error => Error::checkpoint(path, format!("not a valid safetensors file: {error}")),
        })?;
        Ok(Self { path: path.to_owned(), file, header, data_offset: size_of::<u64>() + header_length, prefix })
    }

    fn find(&self, name: &str) -> Option<&TensorInfo> {
        self.header.info(name).or_else(|| self.header.info(&format!("{}{name}", self.prefix)))
    }

    fn load<T: Weight>(&self, name: &str, stored_shape: &[usize], layout: Layout) -> Result<Vec<T>> {
        let refuse = |problem: String| Error::checkpoint(&self.path, format!("tensor {name} {problem}"));
        let tensor = self.find(name).ok_or_else(|| refuse("is missing, though config.json calls for it".into()))?;
        if tensor.shape != stored_shape {
            return Err(refuse(format!("has shape {:?}, but config.json implies {stored_shape:?}", tensor.shape)));
        }
        let (start, end) = tensor.data_offsets;
        let bytes =
            map(&self.file, MmapOptions::new().offset((self.data_offset + start) as u64).len(end - start).populate())
                .map_err(|error| refuse(format!("cannot be mapped: {error}")))?;
        match tensor.dtype {
            Dtype::F32 => Ok(convert(&bytes, layout, f32::from_le_bytes)),
            Dtype::F16 => Ok(convert(&bytes, layout, |bytes| f16::from_le_bytes(bytes).to_f32())),
            Dtype::BF16 => Ok(convert(&bytes, layout, |bytes| bf16::from_le_bytes(bytes).to_f32())),
            other => Err(refuse(format!("is {other:?}, but only F32, F16 and BF16 are supported"))),
        }
    }
}

impl WeightSource for MappedWeights {
    fn contains(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    fn read<T: Weight>(&self, name: &str, shape: &[usize]) -> Result<Vec<T>> {
        self.load(name, shape, Layout::Same)
    }

    fn read_transposed<T: Weight>(&self, name: &str, [rows, columns]: [usize; 2]) -> Result<Vec<T>> {
        self.load(name, &[columns, rows], Layout::Transposed { columns })
    }
}

fn map(file: &File, options: &MmapOptions) -> std::io::Result<Mmap> {
    // SAFETY: this relies on nobody rewriting a checkpoint while it loads. The hub's cache never changes a file in
    // place, and each mapping is only read as plain bytes and dropped at once.
    unsafe { options.map(file) }
}
