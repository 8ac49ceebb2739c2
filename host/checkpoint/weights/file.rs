//! One safetensors file.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use memmap2::{Mmap, MmapOptions};
use safetensors::tensor::{Metadata, TensorInfo};
use safetensors::{SafeTensorError, SafeTensors};

use crate::error::{Error, Result};

pub(super) struct TensorFile {
    pub path: PathBuf,
    pub header: Metadata,
    file: File,
    data_offset: usize,
}

impl TensorFile {
    /// Reads the header, and checks it against the file's length.
    pub fn open(path: PathBuf) -> Result<Self> {
        let unreadable = |error| Error::checkpoint(&path, error);
        let file = File::open(&path).map_err(unreadable)?;
        let bytes = map(&file, &MmapOptions::new()).map_err(unreadable)?;
        let (header_length, header) = SafeTensors::read_metadata(&bytes).map_err(|error| match error {
            SafeTensorError::HeaderTooSmall
            | SafeTensorError::InvalidHeaderLength
            | SafeTensorError::MetadataIncompleteBuffer => Error::checkpoint(
                &path,
                format!("truncated or damaged: its header does not match its {} bytes; download it again", bytes.len()),
            ),
            error => Error::checkpoint(&path, format!("not a valid safetensors file: {error}")),
        })?;
        Ok(Self { path, header, file, data_offset: size_of::<u64>() + header_length })
    }

    /// Fills `bytes` from `offset` within one tensor of this file's header.
    pub fn read(&self, tensor: &TensorInfo, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let start = self.data_offset + tensor.data_offsets.0 + offset;
        self.file.read_exact_at(bytes, start as u64).map_err(|error| Error::checkpoint(&self.path, error))
    }

    /// Maps one tensor of this file's header.
    pub fn bytes(&self, tensor: &TensorInfo) -> Result<Mmap> {
        let (start, end) = tensor.data_offsets;
        map(&self.file, MmapOptions::new().offset((self.data_offset + start) as u64).len(end - start).populate())
            .map_err(|error| Error::checkpoint(&self.path, format!("cannot be mapped: {error}")))
    }
}

fn map(file: &File, options: &MmapOptions) -> std::io::Result<Mmap> {
    // SAFETY: this relies on nobody rewriting a checkpoint while it loads. The hub's cache never changes a file in
    // place, and each mapping is only read as plain bytes and dropped at once.
    unsafe { options.map(file) }
}
