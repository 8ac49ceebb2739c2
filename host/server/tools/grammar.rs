//! The grammar of a whole reply, in llguidance's Lark: reasoning, and then calls, JSON or prose.
//!
//! llguidance's lexer takes the longest match and never goes back. So a call is spelt in the same small lexemes as the
//! JSON that may stand in its place, and prose leaves out whatever starts something else.

use serde_json::{Value, json};
use tilegpt::internals::enforceable;

use super::offer::Function;
use super::{CALL, CALL_END, Dialect, Format, PYTHON_TAG, Refusal, Stage, THINK, THINK_END, Tools};

/// White space is bounded, so that a model cannot go on with it for ever.
const TERMINALS: &str = r"
SPACE: /[ \n]{1,4}/
TEXT: /(?s:.+)/
";

/// `None` if any text will do.
pub(super) fn write(
    dialect: &Dialect,
    stage: Stage,
    tools: &Tools,
    schema: Option<&Value>,
) -> Result<Option<String>, Refusal> {
    if schema.is_none() && !tools.is_required && !tools.functions.iter().any(|function| function.is_strict) {
        return Ok(None);
    }
    let format = dialect.format.filter(|_| !tools.functions.is_empty());
    let mut rules = vec![TERMINALS.to_owned()];
    let thought = until(dialect, "thought", THINK_END, "TEXT", &mut rules);
    let start = match stage {
        Stage::Undecided => format!("({} {thought} SPACE?)? answer", marker(dialect, THINK)),
        Stage::Reasoning => format!("{thought} SPACE? answer"),
        Stage::Answer => "answer".to_owned(),
    };
    let mut answers = Vec::new();
    if let Some(format) = format {
        answers.push(calls(dialect, format, tools, &mut rules)?);
    }
    match (schema, format) {
        _ if tools.is_required => {}
        (Some(schema), _) => {
            answers.push(format!(
                "%json {}",
                enforceable(schema).map_err(|error| Refusal::new("response_format", error))?
            ));
        }
        (None, Some(Format::Hermes)) => {
            rules.push(format!(r"PROSE: TEXT & ~/\s*{THINK}(?s:.*)/"));
            answers.extend(["PROSE".to_owned(), until(dialect, "preface", CALL, "PROSE", &mut rules) + " calls"]);
        }
        (None, _) => {
            let others = format!(r"/\s*(\{{|{THINK}|{})(?s:.*)/", regex::escape(PYTHON_TAG));
            rules.push(format!("PROSE: TEXT & ~{others}"));
            answers.push("PROSE".to_owned());
        }
    }
    Ok(Some(format!("start: {start}\nanswer: {}\n{}\n", answers.join(" | "), rules.join("\n"))))
}

/// An answer of calls alone. The rule `calls` is what follows its first marker.
fn calls(dialect: &Dialect, format: Format, tools: &Tools, rules: &mut Vec<String>) -> Result<String, Refusal> {
    let key = if format == Format::Hermes { "arguments" } else { "parameters" };
    let functions = tools.functions.iter().map(|function| {
        let (name, arguments) = (string(&function.name), arguments(function, tools.is_required)?);
        Ok(format!(r#"{name} "," SPACE? {} ":" SPACE? %json {arguments}"#, string(key)))
    });
    rules.push(format!("function: {}", functions.collect::<Result<Vec<_>, _>>()?.join("\n  | ")));
    rules.push(format!(r#"object: "{{" {} ":" SPACE? function "}}""#, string("name")));
    if format == Format::Llama {
        // Its templates refuse a message with more than one call.
        return Ok(format!("{}? object", marker(dialect, PYTHON_TAG)));
    }
    let open = marker(dialect, CALL);
    rules.push(format!("call: SPACE? object SPACE? {}", marker(dialect, CALL_END)));
    rules.push(format!(
        "calls: call{}",
        if tools.is_parallel { format!(" (SPACE? {open} call)*") } else { String::new() }
    ));
    Ok(format!("{open} calls"))
}

fn arguments(function: &Function, is_required: bool) -> Result<String, Refusal> {
    let any = json!({ "type": "object" });
    enforceable(if is_required || function.is_strict { &function.parameters } else { &any })
        .map_err(|error| Refusal::new("tools", format!("the parameters of {}: {error}", function.name)))
}

/// Some of the terminal `text`, or none, through the first `end`.
fn until(dialect: &Dialect, name: &str, end: &str, text: &str, rules: &mut Vec<String>) -> String {
    // The splitter reads a special token's text as the marker too.
    rules.push(format!("{name}[lazy]: {text}? {}", json!(end)));
    dialect.token(end).map_or_else(|| name.to_owned(), |token| format!("({name} | {text}? <[{token}]>)"))
}

fn marker(dialect: &Dialect, text: &str) -> String {
    dialect.token(text).map_or_else(|| json!(text).to_string(), |token| format!("<[{token}]>"))
}

/// The literal that matches `text` as a string of JSON.
fn string(text: &str) -> String {
    json!(json!(text).to_string()).to_string()
}
