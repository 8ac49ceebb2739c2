//! What a text can be held to, and how much of that is too much.

use llguidance::api::TopLevelGrammar;
use llguidance::regex_to_lark;
use regex::RegexBuilder;
use serde_json::{Value, json};

use super::refused;
use crate::error::{Error, Result};

const LIMIT_KIB: usize = 256;
/// Of objects and lists within each other.
const MOST_DEPTH: usize = 64;
/// Enough to indent, and too little for a model to lose itself in.
const JSON_WHITESPACE: &str = r"[ \n\t]{1,40}";

/// A set of texts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Constraint {
    /// The JSON that fits this schema.
    JsonSchema(String),
    /// Those that this regular expression matches from end to end.
    Regex(String),
    /// Just these.
    Choices(Vec<String>),
    /// Those of this grammar, in llguidance's Lark.
    Lark(String),
}

impl Constraint {
    /// Refuses all that can be refused without a vocabulary.
    pub(crate) fn check(&self) -> Result<()> {
        self.grammar().map(drop)
    }

    pub(super) fn grammar(&self) -> Result<TopLevelGrammar> {
        match self {
            Self::JsonSchema(text) => {
                let text = text.trim_start_matches('\u{feff}');
                let schema = serde_json::from_str(text).map_err(|error| match error.to_string() {
                    problem if problem.starts_with("recursion limit") => too_deep(),
                    problem => refused(format!("the schema is not JSON: {problem}")),
                })?;
                Ok(TopLevelGrammar::from_json_schema(bounded(&schema)?))
            }
            Self::Regex(pattern) => {
                check_size("regex", pattern.len())?;
                // Only its syntax is of interest, so it need not be compiled. The last line gives the reason.
                if let Err(regex::Error::Syntax(problem)) = RegexBuilder::new(pattern).size_limit(0).build() {
                    let reason = problem.lines().last().unwrap_or_default().trim_start_matches("error: ");
                    return Err(refused(format!("the regex is not valid: {reason}")));
                }
                Ok(matching(pattern))
            }
            Self::Choices(choices) => {
                check_size("list of choices", choices.iter().map(String::len).sum())?;
                if choices.is_empty() || choices.iter().any(String::is_empty) {
                    return Err(refused("there must be at least one choice, and none may be empty"));
                }
                Ok(matching(&Vec::from_iter(choices.iter().map(|choice| regex::escape(choice))).join("|")))
            }
            Self::Lark(grammar) => {
                check_size("grammar", grammar.len())?;
                Ok(TopLevelGrammar::from_lark(grammar.clone()))
            }
        }
    }
}

/// A schema as it should follow `%json` in a Lark grammar, if it is within the limits.
pub fn enforceable(schema: &Value) -> Result<String> {
    Ok(bounded(schema)?.to_string())
}

fn bounded(schema: &Value) -> Result<Value> {
    if is_deeper(schema, MOST_DEPTH) {
        return Err(too_deep());
    }
    check_size("schema", schema.to_string().len())?;
    let mut schema = match schema {
        Value::Object(_) => schema.clone(),
        Value::Bool(_) => json!({ "allOf": [schema] }),
        _ => return Err(refused("a schema must be a JSON object")),
    };
    // A schema's own settings could make llguidance skip what it cannot enforce.
    schema["x-guidance"] = json!({ "whitespace_pattern": JSON_WHITESPACE });
    Ok(schema)
}

/// `\d` and `\w` are ASCII, as in a schema's patterns.
fn matching(pattern: &str) -> TopLevelGrammar {
    let pattern = if pattern.is_empty() { "()" } else { pattern };
    TopLevelGrammar::from_lark(format!("start: /{}/", regex_to_lark(pattern, "dw")))
}

fn is_deeper(value: &Value, depth: usize) -> bool {
    match value {
        Value::Array(items) => depth == 0 || items.iter().any(|item| is_deeper(item, depth - 1)),
        Value::Object(members) => depth == 0 || members.values().any(|member| is_deeper(member, depth - 1)),
        _ => false,
    }
}

fn too_deep() -> Error {
    refused(format!("the schema is nested deeper than the limit of {MOST_DEPTH} levels"))
}

fn check_size(name: &str, bytes: usize) -> Result<()> {
    match bytes <= LIMIT_KIB << 10 {
        true => Ok(()),
        false => Err(refused(format!("the {name} is larger than the limit of {LIMIT_KIB} KiB"))),
    }
}
