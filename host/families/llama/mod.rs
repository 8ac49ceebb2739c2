//! Llama, which the other families with rotary positions are told from.

mod blueprint;
mod config;
mod positions;

use super::Family;
use crate::checkpoint::Settings;
use crate::error::Result;

pub(super) use blueprint::module;
pub use config::LlamaConfig;

pub(super) fn read(settings: &Settings) -> Result<Family> {
    let (bias, mlp_bias) = (settings.flag("attention_bias")?, settings.flag("mlp_bias")?);
    let usual = LlamaConfig { qkv_bias: bias, output_bias: bias, mlp_bias, ..LlamaConfig::USUAL };
    let mut blueprint = LlamaConfig::read(settings, usual)?.blueprint()?;
    blueprint.read_rope(settings, 10_000.0)?;
    // transformers' Llama has no window, but its cache would still drop the keys outside one.
    let is_on = settings.get("use_sliding_window")?.unwrap_or(true);
    blueprint.read_windows(settings, if is_on { settings.get("sliding_window")? } else { None }, |_| true)?;
    if blueprint.layers.iter().any(|layer| layer.reach.window.is_some()) {
        return Err(settings.refuse("llama has no sliding_window, unless max_position_embeddings is no larger"));
    }
    Ok(Family::new(blueprint, "Llama", Some([1, 2])))
}
