//! The architectures that a checkpoint may have. Each turns its `config.json` into a [`Blueprint`].

mod blueprint;
mod gpt2;
mod limits;
mod llama;
mod shape;

use serde_json::json;

use crate::checkpoint::Settings;
use crate::error::Result;

pub use blueprint::Blueprint;
pub(crate) use blueprint::{Activation, HEAD, Part, Positions, StoredLayer, StoredNorm, StoredProjection};
pub use gpt2::Gpt2Config;
pub use llama::LlamaConfig;
pub(crate) use shape::Shape;

const MODEL_TYPES: &str = r#""gpt2", "llama" and "qwen2""#;

/// What a checkpoint's `config.json` says that it is.
pub(crate) struct Family {
    pub blueprint: Blueprint,
    /// What some checkpoints put before every tensor's name but the head's.
    pub tensor_prefix: &'static str,
    /// The start token that transformers assumes for a model that names none.
    pub usual_start: Option<u32>,
    /// And the end token.
    pub usual_end: Option<u32>,
    /// And the tokenizer's class.
    pub usual_tokenizer: &'static str,
}

impl Family {
    pub fn read(settings: &Settings) -> Result<Self> {
        let (blueprint, tensor_prefix, usual_start, usual_end, usual_tokenizer) = match settings
            .get::<String>("model_type")?
            .as_deref()
        {
            Some("gpt2") => (Gpt2Config::read(settings)?.blueprint(), "transformer.", Some(50256), Some(50256), "GPT2"),
            Some("llama") => (LlamaConfig::read_llama(settings)?.blueprint(), "model.", Some(1), Some(2), "Llama"),
            Some("qwen2") => (LlamaConfig::read_qwen2(settings)?.blueprint(), "model.", None, None, "Qwen2"),
            Some(other) => {
                return Err(settings.refuse(format!("model_type {other:?} is not supported; {MODEL_TYPES} are")));
            }
            None => return Err(settings.refuse(format!("model_type is missing; {MODEL_TYPES} are supported"))),
        };
        settings.refuse_unless(&[
            ("is_causal", json!(true)),
            ("quantization_config", json!({})),
            ("auto_map", json!({})),
        ])?;
        let blueprint = blueprint.map_err(|problem| settings.refuse(problem))?;
        Ok(Self { blueprint, tensor_prefix, usual_start, usual_end, usual_tokenizer })
    }
}
