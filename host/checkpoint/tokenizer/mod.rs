//! Text to tokens, as transformers' tokenizer for the checkpoint would give them.

mod added;
mod bytes;
mod gguf;
mod merges;
mod stream;
mod words;

use std::path::PathBuf;
use std::sync::OnceLock;

use super::{Checkpoint, Settings, TOKENIZER, VOCABULARY, read_text};
use crate::error::{Error, Result};
use added::AddedTokens;
pub(crate) use gguf::Vocabulary;

pub(crate) use stream::TextStream;

const LIMIT_MIB: usize = 128;
/// Tokenizing takes some hundred times a text's size in memory, so a longer text goes in pieces of about this many
/// bytes.
const PIECE: usize = 64 << 10;
/// How far on either side of a cut the text may bear on the tokens there.
const REACH: usize = 256;

/// A tokenizer's files, which are fetched and not yet read.
pub(crate) struct TokenizerFiles {
    /// `tokenizer.json`, or else `vocab.json`.
    vocabulary: PathBuf,
    merges: Option<PathBuf>,
    /// `tokenizer_config.json`, which has no keys if it is absent.
    pub settings: Settings,
    added: AddedTokens,
    class: String,
}

impl TokenizerFiles {
    /// `usual_class` is the family's tokenizer, for a checkpoint that names none.
    pub fn find(checkpoint: &Checkpoint, usual_class: &str) -> Result<Self> {
        let (vocabulary, merges) = match checkpoint.optional_file(TOKENIZER)? {
            Some(whole) => (whole, None),
            None => match checkpoint.optional_file(VOCABULARY)? {
                Some(vocabulary) => (vocabulary, Some(checkpoint.file("merges.txt")?)),
                None => (checkpoint.file(TOKENIZER)?, None),
            },
        };
        let settings = checkpoint.optional_settings("tokenizer_config.json")?.unwrap_or_default();
        let class = settings.get::<String>("tokenizer_class")?.unwrap_or_else(|| usual_class.to_owned());
        let class = class.trim_end_matches("Fast").trim_end_matches("Tokenizer").to_owned();
        Ok(Self { vocabulary, merges, added: AddedTokens::read(checkpoint, &settings)?, settings, class })
    }

    /// The special tokens that the class has, unless the settings say otherwise.
    fn usual_tokens(&self) -> impl Iterator<Item = (&'static str, &'static str)> + use<> {
        const END: &str = "<|endoftext|>";
        let usual = match self.class.as_str() {
            "GPT2" => vec![("bos_token", END), ("eos_token", END), ("unk_token", END)],
            "Qwen2" => vec![("eos_token", END), ("unk_token", END), ("pad_token", END)],
            "Gemma" => {
                vec![("bos_token", "<bos>"), ("eos_token", "<eos>"), ("unk_token", "<unk>"), ("pad_token", "<pad>")]
            }
            "Llama" => vec![("bos_token", "<s>"), ("eos_token", "</s>"), ("unk_token", "<unk>")],
            _ => Vec::new(),
        };
        Vec::from_iter(usual.into_iter().filter(|(name, _)| !self.settings.has(name))).into_iter()
    }
}

pub(crate) struct Tokenizer {
    inner: tokenizers::Tokenizer,
    added: AddedTokens,
    /// What goes before a plain text's tokens, and what after them.
    frame: [Vec<u32>; 2],
    /// Each token's bytes, from when they are first needed.
    vocabulary: OnceLock<Result<Vec<Vec<u8>>, String>>,
}

impl Tokenizer {
    pub fn read(files: TokenizerFiles) -> Result<Self> {
        let (usual, TokenizerFiles { vocabulary, merges, settings, mut added, class }) = (files.usual_tokens(), files);
        let mut inner = match &merges {
            Some(merges) => merges::read(&vocabulary, merges, &class, &settings)?,
            None => (read_text(&vocabulary, LIMIT_MIB)?.parse())
                .map_err(|error| Error::checkpoint(&vocabulary, format!("not a valid tokenizer: {error}")))?,
        };
        // A tokenizer saved after training may still be set to cut or pad its input.
        inner.with_padding(None).with_truncation(None).map_err(failed)?;
        for (name, content) in usual.filter(|(_, content)| inner.token_to_id(content).is_some()) {
            added.name_by_default(name, content);
        }
        let missing = added.missing(&Vec::from_iter(inner.get_added_tokens_decoder().into_values()));
        if !missing.is_empty() {
            inner.add_tokens(missing).map_err(failed)?;
        }
        inner.set_encode_special_tokens(settings.get("split_special_tokens")?.unwrap_or(false));

        let mut tokenizer = Self { inner, added, frame: Default::default(), vocabulary: OnceLock::new() };
        tokenizer.frame = match merges {
            None => tokenizer.processed_frame()?,
            Some(_) => [tokenizer.asked_for(&settings, "bos_token")?, tokenizer.asked_for(&settings, "eos_token")?],
        };
        Ok(tokenizer)
    }

    /// What the post-processor puts around a text.
    fn processed_frame(&self) -> Result<[Vec<u32>; 2]> {
        let marker =
            tokenizers::Encoding::from_tokens(vec![tokenizers::Token::new(u32::MAX, String::new(), (0, 0))], 0);
        let framed = self.inner.post_process(marker, None, true).map_err(failed)?;
        let mut sides = framed.get_ids().split(|&token| token == u32::MAX);
        Ok([sides.next(), sides.next_back()].map(|side| side.unwrap_or_default().to_vec()))
    }

    /// The token with this name, if the settings add it to every text.
    fn asked_for(&self, settings: &Settings, name: &str) -> Result<Vec<u32>> {
        let is_added = settings.get(&format!("add_{name}"))?.unwrap_or(false);
        let named = self.special_tokens().filter(|&(its_name, _)| is_added && its_name == name);
        Ok(named.filter_map(|(_, content)| self.inner.token_to_id(content)).collect())
    }

    /// Each thread remembers how it cut up to 10,000 words. Over a server's many threads, that would add up.
    pub fn with_small_caches(mut self) -> Self {
        const WORDS: usize = 256;
        let mut model = self.inner.get_model().clone();
        model.resize_cache(WORDS);
        self.inner.with_model(model);
        self
    }

    /// The name and the text of each special token that has a name.
    pub fn special_tokens(&self) -> impl Iterator<Item = (&str, &str)> {
        self.added.names()
    }

    /// The tokens of a plain text, with those that the tokenizer adds, such as a start token.
    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        Ok([&self.frame[0][..], &self.encode_verbatim(text)?, &self.frame[1]].concat())
    }

    /// The tokens of a text that already spells out its special ones, as a chat template's output does.
    ///
    /// Each piece but the first is encoded after some text from before it, whose own tokens are then dropped. So a
    /// piece is not taken for the start of a text, to which SentencePiece would add a space.
    pub fn encode_verbatim(&self, text: &str) -> Result<Vec<u32>> {
        let (mut tokens, mut start, mut dropped, mut end) = (Vec::new(), 0, 0, 0);
        while end < text.len() {
            let (next_start, next_dropped);
            (next_start, next_dropped, end) = self.next_cut(text, end + PIECE)?;
            tokens.extend(self.encode_whole(&text[start..end])?.into_iter().skip(dropped));
            (start, dropped) = (next_start, next_dropped);
        }
        Ok(tokens)
    }

    /// A place from `first` on that lies between two tokens, or else the text's end. Before it come the start of the
    /// text that leads up to it, and that text's count of tokens.
    fn next_cut(&self, text: &str, first: usize) -> Result<(usize, usize, usize)> {
        for near in (first..text.len().saturating_sub(REACH)).step_by(REACH + 1) {
            // No pattern carries a word on into a space, so a run that is counted from its start is not cut there.
            let window = text.floor_char_boundary(near)..text.floor_char_boundary(near + REACH);
            let cut = window.start + text[window].find([' ', '\n']).unwrap_or(0);
            let (start, end) = (text.floor_char_boundary(cut - REACH), text.floor_char_boundary(cut + REACH));
            let before = self.encode_whole(&text[start..cut])?;
            if self.encode_whole(&text[start..end])?.starts_with(&before) {
                return Ok((start, before.len(), cut));
            }
            if near > first + 16 * PIECE {
                return Err(Error::Tokenizer { problem: "the text has a word of over 1 MiB".to_owned() });
            }
        }
        Ok((0, 0, text.len()))
    }

    fn encode_whole(&self, text: &str) -> Result<Vec<u32>> {
        Ok(self.inner.encode_fast(text, false).map_err(failed)?.get_ids().to_vec())
    }
}

fn failed(error: tokenizers::Error) -> Error {
    Error::Tokenizer { problem: error.to_string() }
}
