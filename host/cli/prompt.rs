//! `--prompt-file`.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::UTF_8;

use crate::failure::Failure;

/// Far more text than fits a context, yet little enough to tokenize at once.
const LIMIT_MIB: usize = 1;

/// Reads a file, or stdin for `-`. It is UTF-8 unless a byte-order mark says otherwise, and line ends stay as typed.
pub fn read(path: &Path) -> Result<String, Failure> {
    let is_stdin = path == Path::new("-");
    let name = if is_stdin { "stdin".to_owned() } else { path.display().to_string() };
    let refuse = |problem: String| Failure::Prompt { name: name.clone(), problem };

    let bytes = if is_stdin { read_to_limit(io::stdin()) } else { File::open(path).and_then(read_to_limit) };
    let bytes = bytes.map_err(|error| refuse(error.to_string()))?;
    if bytes.len() > LIMIT_MIB << 20 {
        return Err(refuse(format!("larger than the limit of {LIMIT_MIB} MiB for a prompt; shorten it")));
    }
    let (text, encoding, malformed) = UTF_8.decode(&bytes);
    if malformed {
        return Err(refuse(format!("not valid {}; save it as UTF-8", encoding.name())));
    }
    Ok(text.into_owned())
}

/// Stops one byte past the limit.
fn read_to_limit(source: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    source.take((LIMIT_MIB << 20) as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
