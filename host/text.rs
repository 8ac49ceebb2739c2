//! Text to tokens, and tokens back to text as they arrive.

use std::path::Path;

use crate::checkpoint::read_bounded;
use crate::error::{Error, Result};

const LIMIT_MIB: usize = 128;
const ADD_SPECIAL_TOKENS: bool = true;
const SKIP_SPECIAL_TOKENS: bool = true;

pub(crate) struct Tokenizer(tokenizers::Tokenizer);

impl Tokenizer {
    pub fn read(path: &Path) -> Result<Self> {
        let mut tokenizer = tokenizers::Tokenizer::from_bytes(read_bounded(path, LIMIT_MIB)?)
            .map_err(|error| Error::checkpoint(path, format!("not a valid tokenizer: {error}")))?;
        // A tokenizer saved after training may still be set to cut or pad its input.
        tokenizer.with_padding(None).with_truncation(None).map_err(failed)?;
        Ok(Self(tokenizer))
    }

    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        Ok(self.0.encode_fast(text, ADD_SPECIAL_TOKENS).map_err(failed)?.get_ids().to_vec())
    }

    pub fn stream(&self) -> TextStream<'_> {
        TextStream { tokenizer: &self.0, window: Vec::new(), released: String::new(), released_tokens: 0 }
    }
}

/// Decodes tokens one by one, and holds back a character until its last byte has come.
pub(crate) struct TextStream<'a> {
    tokenizer: &'a tokenizers::Tokenizer,
    /// The tokens held back, after those that were released last: a token's text can depend on the one before.
    window: Vec<u32>,
    /// The text of the window's first `released_tokens`.
    released: String,
    released_tokens: usize,
}

impl TextStream<'_> {
    /// The text that `token` completes, which may be empty.
    pub fn push(&mut self, token: u32) -> Result<String> {
        let Self { tokenizer, window, released, released_tokens } = self;
        tokenizers::step_decode_stream(tokenizer, vec![token], SKIP_SPECIAL_TOKENS, window, released, released_tokens)
            .map(Option::unwrap_or_default)
            .map_err(failed)
    }

    /// The text still held back, in which an unfinished character becomes U+FFFD.
    pub fn rest(&self) -> Result<String> {
        let text = self.tokenizer.decode(&self.window, SKIP_SPECIAL_TOKENS).map_err(failed)?;
        Ok(text.strip_prefix(&self.released).unwrap_or_default().to_owned())
    }
}

fn failed(error: tokenizers::Error) -> Error {
    Error::Tokenizer(error.to_string())
}
