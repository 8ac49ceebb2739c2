//! A checkpoint's chat template, rendered as transformers renders it.
//!
//! A template is a stranger's program, so its size, its depth, its steps and its output are all bounded.

mod python;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::OnceLock;

use minijinja::machinery::{Token, tokenize};
use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, Value, context};
use regex::Regex;
use serde::Deserialize;

use super::{Checkpoint, Settings, Tokenizer, read_text};
use crate::error::{Error, Result};
use python::refuse;

const NAME: &str = "chat_template";
const LIMIT_MIB: usize = 1;
/// The instructions that a rendering may take. Real templates take a few hundred for each message.
const FUEL: u64 = 10_000_000;
/// The most tokens in one tag, and the most `elif`s. Compiling takes a frame of the stack for each.
const DEEPEST: usize = 500;
/// A rendering may be this long, and longer by a few times its messages.
const OWN_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub(crate) struct Message {
    pub role: &'static str,
    pub content: String,
}

/// A template that is missing or broken is no error until somebody chats.
pub(crate) struct Template {
    source: Result<String, String>,
    compiled: OnceLock<Result<Environment<'static>, String>>,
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
        Ok(Self { source: source.ok_or_else(missing), compiled: OnceLock::new() })
    }

    /// Says now if no conversation could be rendered.
    pub fn check(&self) -> Result<()> {
        self.environment().map(drop)
    }

    /// The conversation as the model expects it, up to where the assistant's next message starts.
    pub fn render(&self, messages: &[Message], tokenizer: &Tokenizer) -> Result<String> {
        let room = OWN_BYTES + 8 * messages.iter().map(|message| message.content.len()).sum::<usize>();
        let messages: Value =
            messages.iter().map(|message| context!(role => message.role, content => &message.content)).collect();
        let tokens = Value::from(BTreeMap::from_iter(
            tokenizer.special_tokens().map(|(name, text)| (name.to_owned(), text.to_owned())),
        ));
        let variables = context!(messages, add_generation_prompt => true, tools => (), documents => (), ..tokens);
        let mut output = Bounded { bytes: Vec::new(), room };
        let template = self.environment()?.get_template(NAME);
        match template.and_then(|template| template.render_captured_to(variables, &mut output).map(drop)) {
            Ok(()) => Ok(String::from_utf8_lossy(&output.bytes).into_owned()),
            Err(_) if output.room == 0 => Err(Error::Chat { problem: explain(format!("it wrote over {room} bytes")) }),
            Err(error) => Err(Error::Chat { problem: explain(error) }),
        }
    }

    fn environment(&self) -> Result<&Environment<'static>> {
        let compiled = self.compiled.get_or_init(|| compile(self.source.as_ref()?).map_err(explain));
        compiled.as_ref().map_err(|problem| Error::Chat { problem: problem.clone() })
    }
}

fn compile(source: &str) -> Result<Environment<'static>, minijinja::Error> {
    let source = with_plain_tags(&source.replace("\r\n", "\n").replace('\r', "\n"));
    let syntax = SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?;
    check_depth(&source, &syntax)?;
    let mut environment = Environment::new();
    environment.set_syntax(syntax);
    environment.set_fuel(Some(FUEL));
    python::install(&mut environment);
    environment.add_template_owned(NAME, source)?;
    Ok(environment)
}

/// transformers' own `generation` block only marks text for training, and renders its body.
fn with_plain_tags(source: &str) -> String {
    let tag = Regex::new(r"(\{%[-+]?\s*)(end)?generation(\s*[-+]?%\})").expect("the pattern is valid");
    tag.replace_all(source, "${1}${2}with${3}").into_owned()
}

/// minijinja bounds the depth of brackets, but not that of a chain such as `1 + 1 + ...`.
fn check_depth(source: &str, syntax: &SyntaxConfig) -> Result<(), minijinja::Error> {
    let (mut in_tag, mut branches) = (0, 0);
    for token in tokenize(source, false, syntax.clone()) {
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

/// Refuses the write that would overfill it.
struct Bounded {
    bytes: Vec<u8>,
    room: usize,
}

impl Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.bytes.write(&bytes[..bytes.len().min(self.room)])?;
        self.room -= written;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn explain(error: impl std::fmt::Display) -> String {
    format!("the chat template failed: {error}")
}
