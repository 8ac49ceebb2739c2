//! A checkpoint's chat template, rendered as transformers renders it.
//!
//! A template is a stranger's program, so its size and its depth are bounded here, and its work in `meter`.

mod meter;
mod python;

use std::collections::BTreeMap;
use std::sync::OnceLock;

use minijinja::machinery::{Token, parse, tokenize};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Value, context};
use regex::Regex;
use serde::Deserialize;

use super::{Checkpoint, Settings, Tokenizer, read_text};
use crate::error::{Error, Result};
use python::refuse;

const NAME: &str = "chat_template";
const LIMIT_MIB: usize = 1;
/// The most tokens in one tag, and the most `elif`s. Compiling takes a frame of the stack for each.
const DEEPEST: usize = 500;

#[derive(Clone)]
pub(crate) struct Message {
    pub role: &'static str,
    pub content: String,
}

/// A template that is missing or broken is no error until somebody chats.
pub(crate) struct Template {
    source: Result<String, String>,
    prepared: OnceLock<Result<String, String>>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Sources {
    One(String),
    Listed(Vec<NamedSource>),
    Named(BTreeMap<String, String>),
}

#[derive(Deserialize)]
struct NamedSource {
    name: String,
    template: String,
}

impl Template {
    /// Reads `chat_template.jinja`, or else the template in `settings`, which is `tokenizer_config.json`.
    pub fn read(checkpoint: &Checkpoint, settings: &Settings) -> Result<Self> {
        let source = match checkpoint.optional_file("chat_template.jinja")? {
            Some(path) => Some(read_text(&path, LIMIT_MIB)?),
            None => settings.get(NAME)?.and_then(|sources| match sources {
                Sources::One(source) => Some(source),
                Sources::Listed(all) => all.into_iter().find(|it| it.name == "default").map(|it| it.template),
                Sources::Named(mut all) => all.remove("default"),
            }),
        };
        let missing = || "the model has no chat template in chat_template.jinja or tokenizer_config.json".to_owned();
        Ok(Self { source: source.ok_or_else(missing), prepared: OnceLock::new() })
    }

    /// Says now if no conversation could be rendered.
    pub fn check(&self) -> Result<()> {
        self.prepared().map(drop)
    }

    /// The conversation as the model expects it, up to where the assistant's next message starts.
    pub fn render(&self, messages: &[Message], tokenizer: &Tokenizer) -> Result<String> {
        let tokens = Value::from(BTreeMap::from_iter(
            tokenizer.special_tokens().map(|(name, text)| (name.to_owned(), text.to_owned())),
        ));
        let settings = context!(add_generation_prompt => true, tools => (), documents => (), ..tokens);
        meter::render(self.prepared()?, messages, settings).map_err(|error| Error::Chat { problem: explain(error) })
    }

    fn prepared(&self) -> Result<&str> {
        let prepared = self.prepared.get_or_init(|| prepare(self.source.as_ref()?).map_err(explain));
        prepared.as_deref().map_err(|problem| Error::Chat { problem: problem.clone() })
    }
}

fn syntax() -> Result<SyntaxConfig, minijinja::Error> {
    SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()
}

/// The source in minijinja's dialect, if it parses.
fn prepare(source: &str) -> Result<String, minijinja::Error> {
    let source = with_plain_tags(&source.replace("\r\n", "\n").replace('\r', "\n"));
    check_depth(&source)?;
    parse(&source, NAME, syntax()?)?;
    Ok(source)
}

/// transformers' own `generation` block only marks text for training, and renders its body.
fn with_plain_tags(source: &str) -> String {
    let tag = Regex::new(r"(\{%[-+]?\s*)(end)?generation(\s*[-+]?%\})").expect("the pattern is valid");
    tag.replace_all(source, "${1}${2}with${3}").into_owned()
}

/// minijinja bounds the depth of brackets, but not that of a chain such as `1 + 1 + ...`.
fn check_depth(source: &str) -> Result<(), minijinja::Error> {
    let (mut in_tag, mut branches) = (0, 0);
    for token in tokenize(source, false, syntax()?) {
        match token?.0 {
            Token::VariableStart | Token::BlockStart => in_tag = 0,
            Token::Ident("elif") => branches += 1,
            // Items side by side add no depth.
            Token::Comma | Token::Colon | Token::Str(_) | Token::String(_) | Token::Int(_) => {}
            _ => in_tag += 1,
        }
        if in_tag.max(branches) > DEEPEST {
            return Err(refuse(format!("it has a tag with over {DEEPEST} names and operators, or as many branches")));
        }
    }
    Ok(())
}

fn explain(error: impl std::fmt::Display) -> String {
    format!("the chat template failed: {error}")
}
