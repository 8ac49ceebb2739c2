//! Gemma 3. Most of its layers are local: they have a window, and a rope of their own.

use gpu_kernels::engine::Gating;
use serde_json::{Value, json};

use super::gpt2::TANH_GELU;
use super::llama::module;
use super::rope::RopeKeys;
use super::{Activation, Blueprint, Family, LlamaConfig, StoredNorm};
use crate::checkpoint::Settings;
use crate::error::Result;

const USUAL: LlamaConfig = LlamaConfig {
    layers: 26,
    heads: 8,
    key_heads: 4,
    head_width: 256,
    width: 2304,
    inner: 9216,
    vocabulary: 262_208,
    context: 131_072,
    tied_head: true,
    ..LlamaConfig::USUAL
};

pub(super) fn read(settings: &Settings) -> Result<Family> {
    settings.refuse_unless_among("hidden_activation", &TANH_GELU)?;
    settings.refuse_unless(&[
        ("attn_logit_softcapping", Value::Null),
        ("final_logit_softcapping", Value::Null),
        ("use_bidirectional_attention", json!(false)),
    ])?;
    let scalar: f32 = settings.get("query_pre_attn_scalar")?.unwrap_or(256.0);
    if !(scalar.is_normal() && scalar > 0.0) {
        return Err(settings.refuse(format!("query_pre_attn_scalar is {scalar}, but must be positive and finite")));
    }
    let bias = settings.flag("attention_bias")?;
    let config = LlamaConfig::read_sizes(settings, LlamaConfig { qkv_bias: bias, output_bias: bias, ..USUAL })?;

    let (token_scale, activation) = ((config.width as f32).sqrt(), Activation::Gated(Gating::Gelu));
    let mut blueprint = Blueprint { token_scale, activation, overflows_f16: true, ..config.blueprint()? };
    blueprint.final_norm.offset = 1.0;
    for (index, layer) in blueprint.layers.iter_mut().enumerate() {
        let norm = |name| StoredNorm { offset: 1.0, ..config.norm(module(index, name)) };
        (layer.attention_norm, layer.mlp_norm) = (norm("input_layernorm"), norm("pre_feedforward_layernorm"));
        layer.head_norms = Some(["self_attn.q_norm", "self_attn.k_norm"].map(norm));
        layer.output_norms = Some(["post_attention_layernorm", "post_feedforward_layernorm"].map(norm));
        layer.reach.scale = scalar.sqrt().recip();
    }
    read_positions(settings, &mut blueprint)?;
    Ok(Family::new(blueprint, "Gemma", Some([2, 1])))
}

/// The text model of a checkpoint that also sees images. The rest of its weights are never read.
pub(super) fn read_multimodal(settings: &Settings) -> Result<Family> {
    let text = settings.nested("text_config")?;
    let mut family = read(&text)?;
    family.blueprint.tied_head = settings.get("tie_word_embeddings")?.unwrap_or(family.blueprint.tied_head);
    Ok(Family {
        tensor_prefixes: &["language_model.model.", "language_model.", "model.language_model."],
        usual_start: text.tokens("bos_token_id")?.unwrap_or(family.usual_start),
        usual_end: text.tokens("eos_token_id")?.unwrap_or(family.usual_end),
        ..family
    })
}

/// The older keys give the global layers all of `rope_scaling`, and the local ones only a theta.
fn read_positions(settings: &Settings, blueprint: &mut Blueprint) -> Result<()> {
    let both = RopeKeys::under(settings, "rope_parameters")?;
    if let Some((key, _)) = both.keys.iter().find(|(_, value)| !value.is_object() && !value.is_null()) {
        return Err(both.refuse(format!("{key} belongs under full_attention or sliding_attention")));
    }
    let mut global = both.part("full_attention")?;
    global.keys.extend(RopeKeys::under(settings, "rope_scaling")?.keys);
    let global = blueprint.whole_rope(&global, settings.get("rope_theta")?.unwrap_or(1e6))?;
    let local =
        blueprint.whole_rope(&both.part("sliding_attention")?, settings.get("rope_local_base_freq")?.unwrap_or(1e4))?;
    blueprint.set_ropes(vec![global, local])?;

    let period: usize = settings.get("sliding_window_pattern")?.unwrap_or(6);
    let window = settings.nullable("sliding_window", Some(4096))?;
    let local = blueprint.read_windows(settings, window, |index| !(index + 1).is_multiple_of(period))?;
    blueprint.layers.iter_mut().zip(local).for_each(|(layer, is_local)| layer.reach.rope = is_local.into());
    Ok(())
}
