//! Tokens back to text, as they arrive.

use tokenizers::{DecodeStreamError, step_decode_stream};

use super::{Tokenizer, failed};
use crate::error::Result;

const SKIP_SPECIAL_TOKENS: bool = true;

/// Decodes tokens one by one, and holds back a character until its last byte has come.
#[derive(Clone, Default)]
pub(crate) struct TextStream {
    /// The tokens held back, after those that were released last: a token's text can depend on the one before.
    window: Vec<u32>,
    /// The text of the window's first `released_tokens`.
    released: String,
    released_tokens: usize,
}

impl TextStream {
    /// A stream that goes on from other text. SentencePiece decoders drop the space before a text's first word, so
    /// this one has already passed a word.
    pub fn mid_text(tokenizer: &Tokenizer) -> Result<Self> {
        let mut stream = Self::default();
        for token in tokenizer.encode_verbatim("a")? {
            stream.push(tokenizer, token)?;
        }
        Ok(stream)
    }

    /// The text that `token` completes, which may be empty.
    pub fn push(&mut self, tokenizer: &Tokenizer, token: u32) -> Result<String> {
        let Self { window, released, released_tokens } = self;
        match step_decode_stream(&tokenizer.inner, vec![token], SKIP_SPECIAL_TOKENS, window, released, released_tokens)
        {
            Ok(text) => Ok(text.unwrap_or_default()),
            Err(error) if error.is::<DecodeStreamError>() => {
                let text = self.rest(tokenizer)?;
                *self = Self::mid_text(tokenizer)?;
                Ok(text)
            }
            Err(error) => Err(failed(error)),
        }
    }

    /// Like [`Self::push`], but a special token is spelt out.
    pub fn push_name(&mut self, tokenizer: &Tokenizer, token: u32) -> Result<String> {
        let text = self.rest(tokenizer)? + &String::from_utf8_lossy(&tokenizer.token_bytes(token));
        *self = Self::mid_text(tokenizer)?;
        Ok(text)
    }

    /// The text still held back, in which an unfinished character becomes U+FFFD.
    pub fn rest(&self, tokenizer: &Tokenizer) -> Result<String> {
        let decode = |tokens| tokenizer.inner.decode(tokens, SKIP_SPECIAL_TOKENS).map_err(failed);
        match decode(&self.window)?.strip_prefix(&self.released) {
            Some(text) => Ok(text.to_owned()),
            // One invalid byte makes SentencePiece's decoder replace the bytes beside it, even those already released.
            None => decode(&self.window[self.released_tokens..]),
        }
    }
}
