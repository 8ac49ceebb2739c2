//! Qwen2, whose queries, keys and values have biases, and Qwen3, whose heads have norms and which may have experts.

use super::experts::Names;
use super::llama::module;
use super::{Blueprint, Experts, Family, LlamaConfig};
use crate::checkpoint::Settings;
use crate::error::Result;

const USUAL: LlamaConfig =
    LlamaConfig { key_heads: 32, inner: 22_016, vocabulary: 151_936, context: 32_768, ..LlamaConfig::USUAL };
/// The first layer with a window, unless the config says otherwise.
const FIRST_WINDOW: usize = 28;

pub(super) fn read_qwen2(settings: &Settings) -> Result<Family> {
    let config = LlamaConfig::read(settings, LlamaConfig { qkv_bias: true, ..USUAL })?;
    finish(settings, config.blueprint()?, settings.get("max_window_layers")?.unwrap_or(FIRST_WINDOW))
}

pub(super) fn read_qwen3(settings: &Settings) -> Result<Family> {
    let blueprint = with_head_norms(settings, LlamaConfig { head_width: 128, ..USUAL })?;
    finish(settings, blueprint, settings.get("max_window_layers")?.unwrap_or(FIRST_WINDOW))
}

pub(super) fn read_qwen3_moe(settings: &Settings) -> Result<Family> {
    const NAMES: Names = Names { block: "mlp", matrices: ["gate_proj", "up_proj", "down_proj"] };
    let usual = LlamaConfig { layers: 24, key_heads: 4, width: 2048, inner: 6144, ..USUAL };
    let (inner, normalises) = (settings.get("moe_intermediate_size")?.unwrap_or(768), settings.flag("norm_topk_prob")?);
    let step: usize = settings.get("decoder_sparse_step")?.unwrap_or(1);
    let dense: Vec<usize> = settings.get("mlp_only_layers")?.unwrap_or_default();
    let has_experts = |index: usize| (index + 1).is_multiple_of(step) && !dense.contains(&index);

    let mut blueprint = with_head_norms(settings, usual)?;
    blueprint.read_experts(settings, Experts { count: 128, chosen: 8, inner, normalises }, &NAMES, has_experts)?;
    finish(settings, blueprint, 0)
}

fn with_head_norms(settings: &Settings, usual: LlamaConfig) -> Result<Blueprint> {
    let bias = settings.flag("attention_bias")?;
    let config = LlamaConfig::read(settings, LlamaConfig { qkv_bias: bias, output_bias: bias, ..usual })?;
    let mut blueprint = config.blueprint()?;
    for (index, layer) in blueprint.layers.iter_mut().enumerate() {
        layer.head_norms = Some(["self_attn.q_norm", "self_attn.k_norm"].map(|name| config.norm(module(index, name))));
    }
    Ok(blueprint)
}

fn finish(settings: &Settings, mut blueprint: Blueprint, first_window: usize) -> Result<Family> {
    blueprint.read_rope(settings, 10_000.0)?;
    let window =
        if settings.flag("use_sliding_window")? { settings.nullable("sliding_window", Some(4096))? } else { None };
    blueprint.read_windows(settings, window, |index| index >= first_window)?;
    Ok(Family::new(blueprint, "Qwen2", None))
}
