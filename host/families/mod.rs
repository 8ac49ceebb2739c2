//! The architectures that a checkpoint may have. Each turns its `config.json` into a [`Blueprint`].
//!
//! Every family with rotary positions starts from [`llama`]'s blueprint, and its file changes what differs.

mod blueprint;
mod experts;
mod gemma3;
mod gguf;
mod gpt2;
mod limits;
mod llama;
mod mistral;
mod phi3;
mod qwen;
mod rope;
mod shape;
mod stored;

use serde_json::json;

use crate::checkpoint::Settings;
use crate::error::{Error, Result};

pub use blueprint::Blueprint;
pub(crate) use blueprint::{Activation, Positions, Reach, StoredLayer};
pub use gpt2::Gpt2Config;
pub use llama::LlamaConfig;
pub(crate) use rope::Rope;
pub use rope::Stretch;
pub(crate) use shape::{Experts, Shape};
pub(crate) use stored::{Part, StoredNorm, StoredProjection};

type Reader = fn(&Settings) -> Result<Family>;

/// By `model_type`.
const FAMILIES: [(&str, Reader); 10] = [
    ("gemma3", gemma3::read_multimodal),
    ("gemma3_text", gemma3::read),
    ("gpt2", gpt2::read),
    ("llama", llama::read),
    ("mistral", mistral::read),
    ("mixtral", mistral::read_mixtral),
    ("phi3", phi3::read),
    ("qwen2", qwen::read_qwen2),
    ("qwen3", qwen::read_qwen3),
    ("qwen3_moe", qwen::read_qwen3_moe),
];

/// What a checkpoint's `config.json` says that it is.
pub(crate) struct Family {
    pub blueprint: Blueprint,
    /// What checkpoints may put before a tensor's name.
    pub tensor_prefixes: &'static [&'static str],
    /// The start tokens that transformers assumes for a model that names none.
    pub usual_start: Vec<u32>,
    /// And the end tokens.
    pub usual_end: Vec<u32>,
    /// And the tokenizer's class.
    pub usual_tokenizer: &'static str,

    /// Whether its published checkpoints come with a copy of transformers' code for it, which `auto_map` names.
    brings_code: bool,
}

impl Family {
    pub fn read(settings: &Settings) -> Result<Self> {
        let model_type = settings.get::<String>("model_type")?;
        let Some((_, read)) = FAMILIES.iter().find(|(name, _)| Some(*name) == model_type.as_deref()) else {
            let known = FAMILIES.map(|(name, _)| format!("{name:?}")).join(", ");
            return Err(settings.refuse(match model_type {
                Some(other) => format!("model_type {other:?} is not supported; these are: {known}"),
                None => format!("model_type is missing; these are supported: {known}"),
            }));
        };
        settings.refuse_unless(&[("is_causal", json!(true))])?;
        let blame = |error| if let Error::Shape(problem) = error { settings.refuse(problem) } else { error };
        let family = read(settings).map_err(blame)?;
        if !family.brings_code {
            settings.refuse_unless(&[("auto_map", json!({}))])?;
        }
        Ok(family)
    }

    /// `tokens` are the usual start and end.
    fn new(blueprint: Blueprint, usual_tokenizer: &'static str, tokens: Option<[u32; 2]>) -> Self {
        let [usual_start, usual_end] = [0, 1].map(|which| Vec::from_iter(tokens.map(|tokens| tokens[which])));
        let (tensor_prefixes, brings_code) = (&["model."], false);
        Self { blueprint, tensor_prefixes, usual_start, usual_end, usual_tokenizer, brings_code }
    }
}
