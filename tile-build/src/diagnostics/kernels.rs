//! Finds the kernel that a compiler's message is about.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::expansion;

pub(super) struct Kernel {
    pub name: String,
    file: PathBuf,
    bytes: Range<usize>,
    /// The place and the quoted line of its name.
    pub excerpt: String,
}

/// The kernels in a folder and those within it. What cannot be read has none.
pub(super) fn in_folder(folder: &Path) -> Vec<Kernel> {
    let mut kernels = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let file = entry.path();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            kernels.extend(in_folder(&file));
        } else if file.extension().is_some_and(|extension| extension == "rs") {
            kernels.extend(in_source(&file, &fs::read_to_string(&file).unwrap_or_default()));
        }
    }
    kernels
}

pub(super) fn in_source(file: &Path, source: &str) -> Vec<Kernel> {
    let kernel = |(name, bytes): (&str, _)| {
        let before = &source[..name.as_ptr().addr() - source.as_ptr().addr()];
        let (number, start) = (before.matches('\n').count() + 1, before.rfind('\n').map_or(0, |end| end + 1));
        let (line, column) = (source[start..].lines().next().unwrap_or_default(), before.len() - start + 1);
        let excerpt = format!(" --> {}:{number}:{column}\n{number} | {line}\n", file.display());
        Kernel { name: name.into(), file: file.into(), bytes, excerpt }
    };
    expansion::kernels(source).into_iter().map(kernel).collect()
}

/// The kernel that holds a span, or else the one whose entry `text` names. Each variant's entry defines the axes afresh,
/// so it is in the path of every type that a body uses.
pub(super) fn find<'a>(kernels: &'a [Kernel], span: Option<&Value>, text: &str) -> Option<&'a Kernel> {
    let holds = |kernel: &&Kernel| {
        let place = span.and_then(|span| span["file_name"].as_str().zip(span["byte_start"].as_u64()));
        place.is_some_and(|(file, byte)| kernel.file == Path::new(file) && kernel.bytes.contains(&(byte as usize)))
    };
    let words = text.split(|character: char| !character.is_alphanumeric() && character != '_');
    let entries = Vec::from_iter(words.filter(|word| super::is_entry(word)));
    let is_named = |kernel: &&Kernel| entries.iter().any(|entry| entry.starts_with(&format!("{}_", kernel.name)));
    kernels.iter().find(holds).or_else(|| kernels.iter().filter(is_named).max_by_key(|kernel| kernel.name.len()))
}
