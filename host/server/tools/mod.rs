//! Tool calls and reasoning in a chat's replies.
//!
//! A model's [`Dialect`] and a request's [`Tools`] give a [`Plan`]: the [`grammar`] that a reply must follow, if any,
//! and the [`Splitter`] that takes its text apart.

mod calls;
mod grammar;
mod offer;
mod splitter;
#[cfg(test)]
mod tests;

use serde_json::Value;
use tilegpt::Model;
use tilegpt::internals::{special_token, template_mentions};

use calls::Calls;

pub use offer::Tools;
pub use splitter::{Delta, Splitter};

const THINK: &str = "<think>";
const THINK_END: &str = "</think>";
const CALL: &str = "<tool_call>";
const CALL_END: &str = "</tool_call>";
const PYTHON_TAG: &str = "<|python_tag|>";

/// What is wrong with a field of a request.
#[derive(Debug)]
pub struct Refusal {
    pub param: &'static str,
    pub message: String,
}

impl Refusal {
    fn new(param: &'static str, message: impl ToString) -> Self {
        Self { param, message: message.to_string() }
    }
}

/// How a model writes a call.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Format {
    /// Qwen's: `{"name": .., "arguments": {..}}` between `<tool_call>` and `</tool_call>`, anywhere in the answer.
    Hermes,
    /// `{"name": .., "parameters": {..}}` at the answer's start, or after `<|python_tag|>`.
    Llama,
}

/// Where a reply starts.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Stage {
    /// It may open with `<think>`.
    Undecided,
    Reasoning,
    Answer,
}

/// The ways in which a model marks the parts of a reply, as its chat template shows them.
pub struct Dialect {
    format: Option<Format>,
    thinks: bool,
    /// The markers that are special tokens, which decoding would drop and a grammar names by their ids.
    special: Vec<(&'static str, u32)>,
}

/// How to generate and read the replies to one request.
pub struct Plan {
    /// In llguidance's Lark.
    pub grammar: Option<String>,
    /// The special tokens that the splitter must see in the text.
    pub kept_tokens: Vec<u32>,
    pub splitter: Splitter,
}

impl Dialect {
    pub fn of(model: &Model) -> Self {
        let mentions = |texts: &[&str]| texts.iter().any(|text| template_mentions(model, text));
        let format = if mentions(&[CALL]) {
            // Qwen3-Coder and GLM put XML between the same tags.
            (!mentions(&["<function=", "<arg_key>"])).then_some(Format::Hermes)
        } else {
            mentions(&[PYTHON_TAG, r#""parameters":"#, r#"\"parameters\":"#]).then_some(Format::Llama)
        };
        let markers = [THINK, THINK_END, CALL, CALL_END, PYTHON_TAG];
        let special = markers.into_iter().filter_map(|marker| Some((marker, special_token(model, marker)?))).collect();
        Self { format, thinks: mentions(&[THINK, THINK_END]), special }
    }

    /// `schema` is what the answer must fit, unless it is calls. `prompt` is the template's output.
    pub fn plan(&self, tools: &Tools, schema: Option<&Value>, prompt: &str) -> Result<Plan, Refusal> {
        let format = self.format.filter(|_| !tools.functions.is_empty());
        if format.is_none() && !tools.functions.is_empty() {
            let message = "this model's chat template has no tools in the Qwen or the Llama 3 format; leave tools out";
            return Err(Refusal::new("tools", message));
        }
        let stage = match prompt.trim_end() {
            _ if !self.thinks => Stage::Answer,
            prompt if prompt.ends_with(THINK) => Stage::Reasoning,
            // A template turns thinking off with an empty thought.
            prompt if prompt.ends_with(THINK_END) => Stage::Answer,
            _ => Stage::Undecided,
        };
        let is_read = |marker| match marker {
            THINK => stage == Stage::Undecided,
            THINK_END => stage != Stage::Answer,
            PYTHON_TAG => format == Some(Format::Llama),
            _ => format == Some(Format::Hermes),
        };
        Ok(Plan {
            grammar: grammar::write(self, stage, tools, schema)?,
            kept_tokens: self.special.iter().filter(|(marker, _)| is_read(*marker)).map(|&(_, token)| token).collect(),
            splitter: Splitter::new(stage, format.map(|format| Calls::new(format, tools))),
        })
    }

    fn token(&self, marker: &str) -> Option<u32> {
        self.special.iter().find(|(text, _)| *text == marker).map(|&(_, token)| token)
    }
}
