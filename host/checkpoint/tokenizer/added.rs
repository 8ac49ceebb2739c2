//! The special and added tokens that a checkpoint lists beside its vocabulary, gathered as transformers gathers them.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use tokenizers::AddedToken;

use crate::checkpoint::{Checkpoint, Settings};
use crate::error::Result;

#[derive(Default)]
pub(crate) struct AddedTokens {
    /// Such as `bos_token`. A template has each as a variable.
    named: BTreeMap<String, AddedToken>,
    /// The special ones that have no name.
    extra: Vec<AddedToken>,
    /// Those that are listed with their ids.
    listed: BTreeMap<u32, AddedToken>,
}

/// A token as a settings file spells it.
#[derive(Deserialize)]
#[serde(untagged)]
enum Spelling {
    Text(String),
    Whole {
        content: String,
        #[serde(default)]
        single_word: bool,
        #[serde(default)]
        lstrip: bool,
        #[serde(default)]
        rstrip: bool,
        #[serde(default)]
        special: bool,
        normalized: Option<bool>,
    },
}

impl Spelling {
    fn token(self, is_special: bool) -> AddedToken {
        match self {
            Self::Text(content) => AddedToken::from(content, is_special),
            Self::Whole { content, single_word, lstrip, rstrip, special, normalized } => {
                let special = special || is_special;
                AddedToken { content, single_word, lstrip, rstrip, special, normalized: normalized.unwrap_or(!special) }
            }
        }
    }
}

impl AddedTokens {
    /// `settings` is `tokenizer_config.json`. The older files count only if it has no `added_tokens_decoder`.
    pub fn read(checkpoint: &Checkpoint, settings: &Settings) -> Result<Self> {
        let mut tokens = Self::default();
        tokens.take_special(settings)?;
        if let Some(listed) = settings.get::<BTreeMap<u32, Spelling>>("added_tokens_decoder")? {
            tokens.listed.extend(listed.into_iter().map(|(id, token)| (id, token.token(false))));
            return Ok(tokens);
        }
        if let Some(map) = checkpoint.optional_settings("special_tokens_map.json")? {
            tokens.take_special(&map)?;
        }
        if let Some(added) = checkpoint.optional_settings("added_tokens.json")? {
            for content in added.keys() {
                let is_special = tokens.special().any(|token| token.content == content);
                tokens.listed.extend(added.get(content)?.map(|id| (id, AddedToken::from(content, is_special))));
            }
        }
        Ok(tokens)
    }

    /// Takes the special tokens that a file has, in place of any with the same names.
    fn take_special(&mut self, file: &Settings) -> Result<()> {
        let mut named = Vec::new();
        for key in file.keys().filter(|key| key.ends_with("_token")) {
            named.extend(file.get::<Value>(key)?.map(|value| (key.to_owned(), value)));
        }
        for key in ["additional_special_tokens", "extra_special_tokens"] {
            match file.get::<Value>(key)? {
                Some(Value::Object(more)) => named.extend(more),
                _ => self.extra.extend(file.get::<Vec<Spelling>>(key)?.into_iter().flatten().map(|it| it.token(true))),
            }
        }
        // Flags such as `add_bos_token` end the same way, and are no tokens.
        let token = |(name, value)| Some((name, Spelling::deserialize::<Value>(value).ok()?.token(true)));
        self.named.extend(named.into_iter().filter_map(token));
        Ok(())
    }

    /// Gives a name to a token, unless the checkpoint has given it to one.
    pub fn name_by_default(&mut self, name: &str, content: &str) {
        self.named.entry(name.to_owned()).or_insert_with(|| AddedToken::from(content, true));
    }

    /// Each name, with its token's text.
    pub fn names(&self) -> impl Iterator<Item = (&str, &str)> {
        self.named.iter().map(|(name, token)| (name.as_str(), token.content.as_str()))
    }

    /// Those that a tokenizer with these `known` ones lacks. They come in the order in which they get their ids.
    pub fn missing(&self, known: &[AddedToken]) -> Vec<AddedToken> {
        let mut contents: std::collections::HashSet<&str> = known.iter().map(|token| token.content.as_str()).collect();
        let is_named = |token: &AddedToken| self.named.values().any(|named| named.content == token.content);
        let missing = self.listed.values().chain(self.special()).filter(|token| contents.insert(&token.content));
        missing.map(|token| AddedToken { special: token.special || is_named(token), ..token.clone() }).collect()
    }

    fn special(&self) -> impl Iterator<Item = &AddedToken> {
        const FIRST: [&str; 7] =
            ["bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"];
        let others = self.named.iter().filter(|(name, _)| !FIRST.contains(&name.as_str())).map(|(_, token)| token);
        FIRST.iter().filter_map(|&name| self.named.get(name)).chain(others).chain(&self.extra)
    }
}
