//! What a chat template is given.

use serde_json::{Map, Value, json};

/// Messages, and what else a template may read.
#[derive(Clone, Debug, Default)]
pub struct Conversation {
    /// Objects with a `role` and a `content`, and such other keys as `tool_calls`.
    pub messages: Vec<Value>,
    /// The functions that the model may call, in OpenAI's shape.
    pub tools: Option<Vec<Value>>,
    /// The template's own variables, such as `enable_thinking`. They replace neither `messages` nor `tools`.
    pub keywords: Map<String, Value>,
}

impl Conversation {
    /// Takes messages as OpenAI's clients send them, and gives them the shape that templates are written for.
    ///
    /// # Errors
    /// Says which message is wrong, and how.
    pub fn from_openai(mut messages: Vec<Value>) -> Result<Self, String> {
        if messages.is_empty() {
            return Err("messages is empty".to_owned());
        }
        for (index, message) in messages.iter_mut().enumerate() {
            normalise(message).map_err(|problem| format!("messages[{index}]{problem}"))?;
        }
        Ok(Self { messages, ..Self::default() })
    }

    /// Adds a message of plain text.
    pub fn push(&mut self, role: &str, content: &str) {
        self.messages.push(json!({ "role": role, "content": content }));
    }
}

fn normalise(message: &mut Value) -> Result<(), String> {
    let message = message.as_object_mut().ok_or(" must be an object")?;
    // Clients send back the nulls that they were given, and templates ask `'tool_calls' in message`.
    message.retain(|key, value| !(value.is_null() || key == "tool_calls" && *value == json!([])));
    match message.get("role").and_then(Value::as_str).ok_or(".role must be a string")? {
        "developer" => message["role"] = json!("system"),
        "assistant" => _ = message.entry("content").or_insert(json!("")),
        "system" | "user" | "tool" | "ipython" => {}
        _ => return Err(".role must be system, developer, user, assistant or tool".to_owned()),
    }
    match message.get_mut("content") {
        Some(Value::String(_)) => {}
        Some(Value::Array(parts)) => message["content"] = json!(join(parts)?),
        _ => return Err(".content must be a string or a list of text parts".to_owned()),
    }
    if let Some(reasoning) = message.get("reasoning").cloned() {
        message.entry("reasoning_content").or_insert(reasoning);
    }
    let Some(calls) = message.get_mut("tool_calls") else { return Ok(()) };
    for (index, call) in calls.as_array_mut().ok_or(".tool_calls must be a list")?.iter_mut().enumerate() {
        let function = call.get_mut("function").filter(|function| function["name"].is_string());
        let arguments = &mut function.ok_or(format!(".tool_calls[{index}].function must have a name"))?["arguments"];
        // Arguments that are not JSON stay text: a reply may have been cut short in them.
        match arguments.as_str().map(str::trim).or(arguments.is_null().then_some("")) {
            Some("") => *arguments = json!({}),
            Some(text) => *arguments = serde_json::from_str(text).unwrap_or_else(|_| json!(text)),
            None => {}
        }
    }
    Ok(())
}

fn join(parts: &[Value]) -> Result<String, String> {
    let texts = parts.iter().enumerate().map(|(index, part)| {
        let text = part["text"].as_str().filter(|_| part["type"] == "text");
        text.ok_or_else(|| match part["type"].as_str() {
            Some(kind) if kind != "text" => {
                format!(".content[{index}] is of the type {kind}, but the model reads only text")
            }
            _ => format!(r#".content[{index}] must be {{"type": "text", "text": ...}}"#),
        })
    });
    Ok(texts.collect::<Result<Vec<_>, _>>()?.join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn openais_messages_take_the_shape_that_templates_read() {
        let call = |arguments| json!([{ "id": "1", "function": { "name": "f", "arguments": arguments } }]);
        let parts = json!([{ "type": "text", "text": "a" }, { "type": "text", "text": "b" }]);
        for (sent, read) in [
            (json!({ "role": "developer", "content": parts }), json!({ "role": "system", "content": "a\nb" })),
            (
                json!({ "role": "assistant", "content": "a", "refusal": null, "tool_calls": [] }),
                json!({ "role": "assistant", "content": "a" }),
            ),
            (
                json!({ "role": "assistant", "content": null, "tool_calls": call(json!(r#"{"x": 1}"#)) }),
                json!({ "role": "assistant", "content": "", "tool_calls": call(json!({ "x": 1 })) }),
            ),
        ] {
            assert_eq!(Conversation::from_openai(vec![sent]).unwrap().messages, [read]);
        }
    }

    #[test]
    fn a_bad_message_is_named() {
        for (message, problem) in [
            (json!("hi"), "messages[0] must be an object"),
            (json!({ "role": "usr", "content": "a" }), "messages[0].role"),
            (json!({ "role": "user" }), "messages[0].content"),
            (json!({ "role": "user", "content": [{ "type": "image_url" }] }), "messages[0].content[0]"),
            (json!({ "role": "assistant", "tool_calls": [{ "function": 1 }] }), "messages[0].tool_calls[0]"),
        ] {
            assert!(Conversation::from_openai(vec![message]).unwrap_err().starts_with(problem), "{problem}");
        }
    }
}
