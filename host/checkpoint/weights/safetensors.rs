//! The header of a safetensors file.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use super::convert::Stored;
use super::file::{Encoding, Entry, TensorFile};
use crate::error::{Error, Result};

const HEADER_LIMIT_MIB: u64 = 32;

/// Reads the header, and checks it against the file's length.
pub(super) fn open(path: PathBuf) -> Result<TensorFile> {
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
    let entries = header.tensors().into_iter().map(|(name, tensor)| (name, entry(tensor, data_offset))).collect();
    Ok(TensorFile { path, file, entries })
}

fn entry(TensorInfo { dtype, shape, data_offsets: (start, end) }: &TensorInfo, data_offset: u64) -> Entry {
    let encoding = match dtype {
        Dtype::F32 => Encoding::Float(Stored::F32),
        Dtype::F16 => Encoding::Float(Stored::F16),
        Dtype::BF16 => Encoding::Float(Stored::Bf16),
        Dtype::F8_E4M3 => Encoding::Fp8,
        Dtype::I32 => Encoding::Word,
        other => Encoding::Other(format!("{other:?}"), "F32, F16, BF16 and F8_E4M3"),
    };
    Entry { shape: shape.clone(), encoding, bytes: data_offset + *start as u64..data_offset + *end as u64 }
}

#[cfg(test)]
mod tests {
    use crate::checkpoint::Shards;
    use crate::checkpoint::weights::{Scheme, WeightFiles};

    #[test]
    fn a_file_that_shrinks_after_it_is_opened_is_an_error() {
        let (file, header) =
            (tempfile::NamedTempFile::new().unwrap(), br#"{"x":{"dtype":"F32","shape":[2],"data_offsets":[0,8]}}"#);
        std::fs::write(&file, [&(header.len() as u64).to_le_bytes()[..], header, &[0; 8]].concat()).unwrap();
        let opened = WeightFiles::open(Shards::One(file.path().to_owned()), &[], Scheme::NONE).unwrap();
        assert_eq!(opened.vector("x").unwrap(), Some(vec![0.0; 2]));
        file.as_file().set_len(20).unwrap();
        assert!(opened.vector("x").unwrap_err().to_string().contains("cut short"));
    }
}
