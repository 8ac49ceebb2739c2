//! Phi-3 and Phi-4, whose projections are stored fused, and whose rope may turn only a part of each head.

use serde_json::json;

use super::llama::module;
use super::rope::RopeKeys;
use super::{Family, LlamaConfig, Part, Rope, Shape, StoredProjection};
use crate::checkpoint::Settings;
use crate::error::Result;

const USUAL: LlamaConfig =
    LlamaConfig { width: 3072, inner: 8192, vocabulary: 32_064, context: 4096, epsilon: 1e-5, ..LlamaConfig::USUAL };

pub(super) fn read(settings: &Settings) -> Result<Family> {
    settings.refuse_unless(&["attention_bias", "mlp_bias", "lm_head_bias"].map(|key| (key, json!(false))))?;
    let mut blueprint = LlamaConfig::read(settings, USUAL)?.blueprint()?;
    for (index, layer) in blueprint.layers.iter_mut().enumerate() {
        fuse(&mut layer.qkv, &module(index, "self_attn.qkv_proj"));
        fuse(&mut layer.up, &module(index, "mlp.gate_up_proj"));
    }
    blueprint.set_ropes(vec![rope(settings, &blueprint.shape)?])?;
    blueprint.read_windows(settings, settings.get("sliding_window")?, |_| true)?;
    Ok(Family { brings_code: true, ..Family::new(blueprint, "Llama", Some([1, 32_000])) })
}

/// Makes a projection's parts those of one module.
fn fuse(projection: &mut StoredProjection, module: &str) {
    let (whole, mut end) = (Part::new(module, projection.outputs()), 0);
    for part in &mut projection.parts {
        *part = Part { outputs: end..end + part.outputs.len(), rotated: part.rotated, ..whole.clone() };
        end = part.outputs.end;
    }
}

fn rope(settings: &Settings, shape: &Shape) -> Result<Rope> {
    let mut keys = RopeKeys::of(settings)?;
    // Early checkpoints have these names for it.
    if ["su", "yarn"].contains(&keys.kind()?.as_str()) && keys.keys.contains_key("long_factor") {
        keys.keys.insert("rope_type".to_owned(), json!("longrope"));
    }
    keys.keys.entry("original_max_position_embeddings").or_insert(json!(USUAL.context));
    let columns = (shape.head_width as f64 * keys.partial_factor()?) as usize;
    if !(2..=shape.head_width).contains(&columns) || !columns.is_multiple_of(2) {
        return Err(
            keys.refuse(format!("partial_rotary_factor gives {columns} columns, which are not pairs of a head"))
        );
    }
    let mut rope = keys.read(columns, shape.context, settings.get("rope_theta")?.unwrap_or(10_000.0))?;
    // Keys that were turned by the short factors mean nothing to queries that are turned by the long ones.
    rope.stretched.iter_mut().for_each(|it| it.stretch.restarts = !it.stretch.is_gradual);
    Ok(rope)
}
