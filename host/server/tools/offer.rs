//! A request's `tools`, `tool_choice` and `parallel_tool_calls`.

use serde_json::{Value, json};

use super::Refusal;

/// OpenAI's limit.
const MOST_TOOLS: usize = 128;

/// The functions that a request offers, and what it demands.
#[derive(Default)]
pub struct Tools {
    /// As they were sent, for the template.
    offered: Vec<Value>,
    /// Those that may be called.
    pub(super) functions: Vec<Function>,
    /// The reply must be calls.
    pub(super) is_required: bool,
    /// It may have more than one.
    pub(super) is_parallel: bool,
}

pub(super) struct Function {
    pub name: String,
    /// The schema of its arguments.
    pub parameters: Value,
    /// The schema holds even for a call that is not required.
    pub is_strict: bool,
}

impl Tools {
    pub fn new(tools: Option<Vec<Value>>, choice: Option<Value>, parallel: Option<bool>) -> Result<Self, Refusal> {
        let offered = tools.unwrap_or_default();
        let mut tools =
            Self { functions: read(&offered)?, offered, is_required: false, is_parallel: parallel != Some(false) };
        let refuse = |message: &str| Err(Refusal::new("tool_choice", message));
        let choice = choice.filter(|choice| !choice.is_null()).unwrap_or(json!("auto"));
        match (choice.as_str(), choice["function"]["name"].as_str()) {
            (Some("auto"), _) => return Ok(tools),
            (Some("none"), _) => return Ok(Self::default()),
            (Some("required"), _) => {}
            (_, Some(name)) => {
                tools.functions.retain(|function| function.name == name);
                tools.is_parallel = false;
            }
            _ => return refuse(r#"tool_choice must be none, auto, required or {"function": {"name": ...}}"#),
        }
        if tools.functions.is_empty() {
            return refuse("tool_choice asks for a function that is not in tools");
        }
        Ok(Self { is_required: true, ..tools })
    }

    /// What the template gets as `tools`.
    pub fn offered(&self) -> Option<Vec<Value>> {
        (!self.offered.is_empty()).then(|| self.offered.clone())
    }
}

fn read(tools: &[Value]) -> Result<Vec<Function>, Refusal> {
    if tools.len() > MOST_TOOLS {
        return Err(Refusal::new("tools", format!("there are {} tools, but the limit is {MOST_TOOLS}", tools.len())));
    }
    let mut functions = Vec::<Function>::new();
    for (index, tool) in tools.iter().enumerate() {
        let refuse = |problem| Refusal::new("tools", format!("tools[{index}]{problem}"));
        let function = Function::read(tool).map_err(refuse)?;
        if functions.iter().any(|earlier| earlier.name == function.name) {
            return Err(refuse(".function.name is that of an earlier tool"));
        }
        functions.push(function);
    }
    Ok(functions)
}

impl Function {
    fn read(tool: &Value) -> Result<Self, &'static str> {
        let function =
            Some(&tool["function"]).filter(|_| tool["type"] == "function").ok_or(".type must be function")?;
        let name = function["name"].as_str().filter(|name| !name.is_empty() && !name.contains(char::is_control));
        let name = name.ok_or(".function.name must be a line of text")?.to_owned();
        let mut parameters = match &function["parameters"] {
            Value::Null => json!({ "additionalProperties": false }),
            schema => schema.clone(),
        };
        let kind = parameters.as_object_mut().map(|schema| schema.entry("type").or_insert(json!("object")));
        if kind.is_none_or(|kind| kind != "object") {
            return Err(".function.parameters must be the schema of an object");
        }
        Ok(Self { name, parameters, is_strict: function["strict"] == true })
    }
}
