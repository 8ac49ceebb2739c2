//! A request's fields. Each is taken by whoever obeys it, and any that is left over is refused.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::error::{ApiError, Result};

/// These have no bearing on the answer.
const IGNORED: [&str; 8] = [
    "user",
    "metadata",
    "store",
    "service_tier",
    "safety_identifier",
    "prompt_cache_key",
    "prompt_cache_retention",
    "request_id",
];

pub(super) struct Fields(Map<String, Value>);

impl Fields {
    /// A field that is null counts as absent.
    pub fn new(mut fields: Map<String, Value>) -> Self {
        fields.retain(|name, value| !value.is_null() && !IGNORED.contains(&name.as_str()));
        Self(fields)
    }

    pub fn take<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>> {
        let parsed = self.0.remove(name).map(serde_path_to_error::deserialize).transpose();
        parsed.map_err(|error| ApiError::invalid(name, error))
    }

    pub fn require<T: DeserializeOwned>(&mut self, name: &str) -> Result<T> {
        self.take(name)?.ok_or_else(|| ApiError::invalid(name, "this field is required"))
    }

    pub fn refuse_the_rest(self) -> Result<()> {
        let Some((name, _)) = self.0.iter().find(|(name, value)| neutral(name).as_ref() != Some(value)) else {
            return Ok(());
        };
        let problem = match neutral(name) {
            Some(value) => format!("only {value} is supported"),
            None => "this field is not supported".to_owned(),
        };
        Err(ApiError::invalid(name, problem).code("unsupported_parameter"))
    }
}

/// For a field that is not supported, the value that asks for what happens anyway. Clients and routers fill these in.
fn neutral(name: &str) -> Option<Value> {
    Some(match name {
        "add_generation_prompt" | "skip_special_tokens" | "separate_reasoning" | "stream_reasoning" => json!(true),
        "include_reasoning" => json!(true),
        "continue_final_message" | "echo" | "include_stop_str_in_output" | "no_stop_trim" => json!(false),
        "return_hidden_states" | "use_beam_search" => json!(false),
        "min_tokens" | "priority" => json!(0),
        "best_of" => json!(1),
        "suffix" => json!(""),
        "stop_token_ids" => json!([]),
        "modalities" => json!(["text"]),
        _ => return None,
    })
}
