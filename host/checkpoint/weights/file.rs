//! One safetensors file. It is read and never mapped, so one that shrinks meanwhile gives an error and not a signal.

use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use safetensors::tensor::{Metadata, TensorInfo};

use crate::error::{Error, Result};

const HEADER_LIMIT_MIB: u64 = 32;

pub(super) struct TensorFile {
    pub path: PathBuf,
    pub header: Metadata,
    file: File,
    data_offset: u64,
}

impl TensorFile {
    /// Reads the header, and checks it against the file's length.
    pub fn open(path: PathBuf) -> Result<Self> {
        let unreadable = |error| Error::checkpoint(&path, error);
        let invalid = |problem| Error::checkpoint(&path, format!("not a valid safetensors file: {problem}"));
        let file = File::open(&path).map_err(unreadable)?;
        let (length, mut prefix) = (file.metadata().map_err(unreadable)?.len(), [0; size_of::<u64>()]);
        let damaged = || {
            Error::checkpoint(
                &path,
                format!("truncated or damaged: its header does not match its {length} bytes; download it again"),
            )
        };
        file.read_exact_at(&mut prefix, 0).map_err(|_| damaged())?;
        let header_length = u64::from_le_bytes(prefix);
        if header_length > HEADER_LIMIT_MIB << 20 {
            return Err(invalid(format!("its header would take over {HEADER_LIMIT_MIB} MiB")));
        }
        let (mut text, data_offset) = (vec![0; header_length as usize], prefix.len() as u64 + header_length);
        file.read_exact_at(&mut text, prefix.len() as u64).map_err(|_| damaged())?;
        let header: Metadata = serde_json::from_slice(&text).map_err(|error| invalid(error.to_string()))?;
        if data_offset.checked_add(header.data_len() as u64) != Some(length) {
            return Err(damaged());
        }
        Ok(Self { path, header, file, data_offset })
    }

    /// Fills `bytes` from `offset` within one tensor of this file's header.
    pub fn read(&self, tensor: &TensorInfo, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let start = self.data_offset + (tensor.data_offsets.0 + offset) as u64;
        self.file.read_exact_at(bytes, start).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => Error::checkpoint(&self.path, "it was cut short while it was being read"),
            _ => Error::checkpoint(&self.path, error),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_shrinks_after_it_is_opened_is_an_error() {
        let (file, header) =
            (tempfile::NamedTempFile::new().unwrap(), br#"{"x":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}}"#);
        std::fs::write(&file, [&(header.len() as u64).to_le_bytes()[..], header, &[0; 8]].concat()).unwrap();
        let opened = TensorFile::open(file.path().to_owned()).unwrap();
        let read = || opened.read(opened.header.info("x").unwrap(), 0, &mut [0; 8]);
        read().unwrap();
        file.as_file().set_len(20).unwrap();
        assert!(read().unwrap_err().to_string().contains("cut short"));
    }
}
