//! The `config.json` that a GGUF file's metadata stands for.

use serde_json::{Map, Value, json};

use super::{HEAD, TOKEN_TABLE};
use crate::checkpoint::weights::WeightSource;
use crate::checkpoint::{Gguf, Settings};
use crate::error::Result;

/// Each architecture, and the `model_type` that has all of its options.
const ARCHITECTURES: [(&str, &str); 7] = [
    ("gemma3", "gemma3_text"),
    ("gpt2", "gpt2"),
    ("llama", "mistral"),
    ("phi3", "phi3"),
    ("qwen2", "qwen2"),
    ("qwen3", "qwen3"),
    ("qwen3moe", "qwen3_moe"),
];
/// The keys that every file has after its architecture's name, and the config's for them.
const SIZES: [(&str, &str); 4] = [
    ("block_count", "num_hidden_layers"),
    ("context_length", "max_position_embeddings"),
    ("embedding_length", "hidden_size"),
    ("attention.head_count", "num_attention_heads"),
];
const OPTIONS: [(&str, &str); 12] = [
    ("feed_forward_length", "intermediate_size"),
    ("feed_forward_length", "n_inner"),
    ("attention.layer_norm_rms_epsilon", "rms_norm_eps"),
    ("attention.layer_norm_epsilon", "layer_norm_epsilon"),
    ("attention.causal", "is_causal"),
    ("attention.sliding_window_pattern", "sliding_window_pattern"),
    ("expert_count", "num_experts"),
    ("expert_used_count", "num_experts_per_tok"),
    ("expert_feed_forward_length", "moe_intermediate_size"),
    ("final_logit_softcapping", "final_logit_softcapping"),
    ("rope.freq_base", "rope_theta"),
    ("rope.freq_base_swa", "rope_local_base_freq"),
];
const SCALING: [(&str, &str); 8] = [
    ("type", "rope_type"),
    ("factor", "factor"),
    ("original_context_length", "original_max_position_embeddings"),
    ("attn_factor", "attention_factor"),
    ("yarn_attn_factor", "attention_factor"),
    ("yarn_beta_fast", "beta_fast"),
    ("yarn_beta_slow", "beta_slow"),
    ("yarn_truncate", "truncate"),
];
/// Gemma 3 of this depth scales its scores by its width over its heads, which no key says.
const GEMMA_27B_LAYERS: usize = 62;

pub(super) fn read(gguf @ Gguf { keys, weights }: &Gguf, architecture: &str) -> Result<Settings> {
    let Some(&(_, model_type)) = ARCHITECTURES.iter().find(|(name, _)| *name == architecture) else {
        let known = ARCHITECTURES.map(|(name, _)| format!("{name:?}")).join(", ");
        return Err(keys.refuse(format!("general.architecture {architecture:?} is not supported; these are: {known}")));
    };
    let size = |key: &str| keys.get::<usize>(&format!("{architecture}.{key}"));
    let required = |key: &str| keys.require::<usize>(&format!("{architecture}.{key}"));
    let mut config = renamed(keys, architecture, &OPTIONS)?;
    for (key, name) in SIZES {
        config.insert(name.to_owned(), required(key)?.into());
    }
    let heads = required("attention.head_count")?;
    let width_a_head = required("embedding_length")? / heads.max(1);
    let head_width = size("attention.key_length")?.unwrap_or(width_a_head);
    let window = size("attention.sliding_window")?.filter(|&window| window > 0);
    let has_experts = size("expert_count")?.is_some_and(|count| count > 0);
    let turned = size("rope.dimension_count")?.filter(|&columns| columns != head_width);
    let derived = json!({
        "model_type": if architecture == "llama" && has_experts { "mixtral" } else { model_type },
        "vocab_size": weights.shape(TOKEN_TABLE)?[0],
        "tie_word_embeddings": !weights.contains(HEAD),
        "num_key_value_heads": size("attention.head_count_kv")?.unwrap_or(heads),
        "head_dim": head_width,
        "sliding_window": window,
        "norm_topk_prob": true,
        "query_pre_attn_scalar": if required("block_count")? == GEMMA_27B_LAYERS { width_a_head } else { head_width },
        // The half keeps the product from rounding down to one column fewer.
        "partial_rotary_factor": turned.map(|columns| (columns as f64 + 0.5) / head_width as f64),
        "rope_scaling": rope_scaling(gguf, architecture)?,
    });
    config.extend(derived.as_object().cloned().unwrap_or_default());
    if window.is_none() {
        config.insert("sliding_window_pattern".to_owned(), json!(1));
    }
    if let Some(Value::Array(slides)) = config.get("sliding_window_pattern") {
        let kinds =
            slides.iter().map(|slides| if slides == true { "sliding_attention" } else { "full_attention" }).collect();
        config.extend([("layer_types".to_owned(), kinds), ("sliding_window_pattern".to_owned(), Value::Null)]);
    }
    Ok(keys.with_keys(config))
}

fn rope_scaling(Gguf { keys, weights }: &Gguf, architecture: &str) -> Result<Map<String, Value>> {
    let mut scaling = renamed(keys, &format!("{architecture}.rope.scaling"), &SCALING)?;
    let usual = if scaling.contains_key("factor") { "linear" } else { "default" };
    match scaling.entry("rope_type").or_insert(json!(usual)) {
        kind if kind == "none" => *kind = json!("default"),
        _ => {}
    }
    for length in ["short", "long"] {
        if let Some(factors) = weights.vector(&format!("rope_factors_{length}.weight"))? {
            scaling.extend([(format!("{length}_factor"), json!(factors)), ("rope_type".to_owned(), json!("longrope"))]);
        }
    }
    Ok(scaling)
}

/// Those of these keys after `prefix` that are there, under their new names.
fn renamed(keys: &Settings, prefix: &str, names: &[(&str, &str)]) -> Result<Map<String, Value>> {
    let value = |&(key, name): &(&str, &str)| {
        Some(keys.get(&format!("{prefix}.{key}")).transpose()?.map(|it| (name.to_owned(), it)))
    };
    names.iter().filter_map(value).collect()
}
