//! A checkpoint's chat template, rendered as transformers renders it.
//!
//! A template is a stranger's program, so its size and its depth are bounded here, and its work in `meter`.

mod conversation;
mod meter;
mod program;
mod python;

use std::collections::BTreeMap;
use std::sync::OnceLock;

use minijinja::machinery::{Token, tokenize};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Value, context};
use regex::Regex;
use serde::Deserialize;

use super::{Checkpoint, Settings, Tokenizer, read_text};
use crate::error::{Error, Result};
use program::Program;
use python::refuse;

pub use conversation::Conversation;

const NAME: &str = "chat_template";
const LIMIT_MIB: usize = 1;
/// The most tokens in one tag, and the most `elif`s. Compiling takes a frame of the stack for each.
const DEEPEST: usize = 500;

/// A template that is missing or broken is no error until somebody chats.
pub(crate) struct Template {
    default: Option<Source>,
    /// What some checkpoints have for conversations with tools.
    tool_use: Option<Source>,
}

struct Source {
    text: String,
    program: OnceLock<Result<Program, String>>,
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
        let sources = match checkpoint.optional_file("chat_template.jinja")? {
            Some(path) => Some(Sources::One(read_text(&path, LIMIT_MIB)?)),
            None => settings.get(NAME)?,
        };
        let mut named = match sources {
            None => BTreeMap::new(),
            Some(Sources::One(text)) => BTreeMap::from([("default".to_owned(), text)]),
            Some(Sources::Listed(all)) => all.into_iter().map(|it| (it.name, it.template)).collect(),
            Some(Sources::Named(all)) => all,
        };
        Ok(Self::new(named.remove("default"), named.remove("tool_use")))
    }

    /// The one in a GGUF file's metadata.
    pub fn of_gguf(keys: &Settings) -> Result<Self> {
        let source = |key: &str| match keys.get::<String>(key)? {
            Some(text) if text.len() > LIMIT_MIB << 20 => Err(keys.refuse(format!("{key} is over {LIMIT_MIB} MiB"))),
            text => Ok(text),
        };
        Ok(Self::new(source("tokenizer.chat_template")?, source("tokenizer.chat_template.tool_use")?))
    }

    fn new(default: Option<String>, tool_use: Option<String>) -> Self {
        let source = |text| Source { text, program: OnceLock::new() };
        Self { default: default.map(source), tool_use: tool_use.map(source) }
    }

    /// Says now if no conversation could be rendered.
    pub fn check(&self) -> Result<()> {
        program(self.default.as_ref()).map(drop)
    }

    /// Whether its source has this text anywhere.
    pub fn mentions(&self, text: &str) -> bool {
        self.default.iter().chain(&self.tool_use).any(|source| source.text.contains(text))
    }

    /// The conversation as the model expects it, up to where the assistant's next message starts.
    pub fn render(&self, conversation: &Conversation, tokenizer: &Tokenizer) -> Result<String> {
        let source = self.tool_use.as_ref().filter(|_| conversation.tools.is_some()).or(self.default.as_ref());
        let tokens = Value::from_pairs(tokenizer.special_tokens());
        let defaults = context!(add_generation_prompt => true, documents => (), ..tokens);
        meter::render(program(source)?, conversation, defaults).map_err(|error| Error::Chat { problem: explain(error) })
    }
}

/// Compiles a source when it is first used.
fn program(source: Option<&Source>) -> Result<&Program> {
    let missing = || "the model has no chat template in chat_template.jinja or tokenizer_config.json".to_owned();
    let source = source.ok_or_else(|| Error::Chat { problem: missing() })?;
    let program = source.program.get_or_init(|| compile(&source.text).map_err(explain));
    program.as_ref().map_err(|problem| Error::Chat { problem: problem.clone() })
}

fn syntax() -> Result<SyntaxConfig, minijinja::Error> {
    SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()
}

fn compile(source: &str) -> Result<Program, minijinja::Error> {
    let source = with_plain_tags(&source.replace("\r\n", "\n").replace('\r', "\n"));
    check_depth(&source)?;
    Program::compile(source)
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
