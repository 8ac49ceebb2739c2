//! The bytes that each token stands for, which need not be whole characters.

use llguidance::panic_utils::catch_unwind;
use llguidance::token_bytes_from_tokenizer_json;
use serde_json::json;

use super::{Tokenizer, failed};
use crate::error::Result;

impl Tokenizer {
    /// Every token's bytes, with 0xff before a special one's name, or why the decoder has no such table.
    pub fn vocabulary(&self) -> Result<&[Vec<u8>], &str> {
        let read = || {
            let added = self.inner.get_added_tokens_decoder().into_iter();
            let added =
                added.map(|(id, token)| json!({ "id": id, "content": token.content, "special": token.special }));
            let model = json!({ "vocab": self.inner.get_vocab(false) });
            let parts =
                json!({ "decoder": self.inner.get_decoder(), "added_tokens": Vec::from_iter(added), "model": model });
            // It panics at a byte token that is misspelt.
            catch_unwind(|| token_bytes_from_tokenizer_json(&parts)).map_err(|error| error.to_string())
        };
        self.vocabulary.get_or_init(read).as_deref().map_err(String::as_str)
    }

    /// A token's bytes, or a special token's name. An id that has no token has none.
    pub fn token_bytes(&self, token: u32) -> Vec<u8> {
        let name = self.inner.id_to_token(token).filter(|name| self.special_token(name).is_some());
        match (name, self.vocabulary()) {
            (Some(name), _) => name.into(),
            (None, Ok(vocabulary)) => vocabulary.get(token as usize).cloned().unwrap_or_default(),
            (None, Err(_)) => self.decode(&[token]).unwrap_or_default().into(),
        }
    }

    /// The special token with this text. Such a token is left out of generated text, and is not text to a grammar.
    pub fn special_token(&self, text: &str) -> Option<u32> {
        self.inner.token_to_id(text).filter(|_| self.inner.get_added_vocabulary().is_special_token(text))
    }

    /// The text of some tokens, with the names of the special ones.
    pub fn decode(&self, tokens: &[u32]) -> Result<String> {
        self.inner.decode(tokens, false).map_err(failed)
    }
}
