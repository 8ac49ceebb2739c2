//! One file of tensors. It is read and never mapped, so one that shrinks meanwhile gives an error and not a signal.

use std::collections::HashMap;
use std::fmt::Display;
use std::fs::File;
use std::io::ErrorKind;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use indicatif::ProgressBar;

use super::blocks::Block;
use super::convert::Stored;
use crate::error::{Error, Result};

pub(in crate::checkpoint) struct TensorFile {
    pub path: PathBuf,
    pub file: File,
    pub entries: HashMap<String, Entry>,
}

/// What a file's header says of a tensor, once that is checked against the file's length.
pub(in crate::checkpoint) struct Entry {
    pub shape: Vec<usize>,
    pub encoding: Encoding,
    pub bytes: Range<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub(in crate::checkpoint) enum Encoding {
    Float(Stored),
    Block(Block),
    Fp8,
    /// 32 bits that hold an integer, or several.
    Word,
    /// One that cannot be read: its name, and those of the file's kind that can.
    Other(String, &'static str),
}

/// An entry that was looked up.
pub(super) struct Tensor<'a> {
    pub name: &'a str,
    pub file: &'a TensorFile,
    pub entry: &'a Entry,
    /// What gives the shape that it should have.
    pub config: &'static str,
    pub progress: &'a ProgressBar,
}

impl<'a> Tensor<'a> {
    pub fn shape(&self) -> &'a [usize] {
        &self.entry.shape
    }

    pub fn byte_count(&self) -> usize {
        (self.entry.bytes.end - self.entry.bytes.start) as usize
    }

    pub fn check_shape(&self, shape: &[usize]) -> Result<()> {
        match self.shape() == shape {
            true => Ok(()),
            false => Err(self.refuse(format!("has shape {:?}, but {} implies {shape:?}", self.shape(), self.config))),
        }
    }

    /// Refuses any other shape or encoding.
    pub fn expect(&self, shape: &[usize], encoding: Encoding) -> Result<()> {
        self.check_shape(shape)?;
        if self.entry.encoding == encoding {
            Ok(())
        } else {
            Err(self.refuse("is not of the type that its quant_method has"))
        }
    }

    /// Its type, if it holds unquantised values in this shape.
    pub fn floats(&self, shape: &[usize]) -> Result<Stored> {
        self.check_shape(shape)?;
        match &self.entry.encoding {
            Encoding::Float(stored) => Ok(*stored),
            Encoding::Other(name, known) => Err(self.refuse(format!("is {name}, but only {known} are supported"))),
            Encoding::Word => Err(self.refuse("is I32, but must be F32, F16 or BF16")),
            Encoding::Block(_) | Encoding::Fp8 => Err(self.refuse("is quantised, but must be F32, F16 or BF16")),
        }
    }

    /// Fills `bytes` from `offset` within it.
    pub fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let TensorFile { path, file, .. } = self.file;
        self.progress.inc(bytes.len() as u64);
        file.read_exact_at(bytes, self.entry.bytes.start + offset as u64).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => Error::checkpoint(path, "it was cut short while it was being read"),
            _ => Error::checkpoint(path, error),
        })
    }

    pub fn bytes(&self, range: Range<usize>) -> Result<Vec<u8>> {
        let mut bytes = vec![0; range.len()];
        self.read(range.start, &mut bytes).map(|()| bytes)
    }

    pub fn words(&self) -> Result<Vec<u32>> {
        Ok(self.bytes(0..self.byte_count())?.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect())
    }

    pub fn values(&self) -> Result<Vec<f32>> {
        let stored = self.floats(self.shape())?;
        let mut values = vec![0.0; self.byte_count() / stored.size()];
        stored.convert(&self.bytes(0..self.byte_count())?, &mut values);
        Ok(values)
    }

    pub fn refuse(&self, problem: impl Display) -> Error {
        Error::checkpoint(&self.file.path, format!("tensor {} {problem}", self.name))
    }
}
