//! Mistral, which is Llama with a sliding window, and Mixtral, which has experts too.

use super::experts::Names;
use super::{Experts, Family, LlamaConfig};
use crate::checkpoint::Settings;
use crate::error::Result;

const USUAL: LlamaConfig = LlamaConfig { key_heads: 8, inner: 14_336, context: 131_072, ..LlamaConfig::USUAL };

pub(super) fn read(settings: &Settings) -> Result<Family> {
    read_dense(settings, USUAL, 1e4, Some(4096))
}

pub(super) fn read_mixtral(settings: &Settings) -> Result<Family> {
    const NAMES: Names = Names { block: "block_sparse_moe", matrices: ["w1", "w3", "w2"] };
    let mut family = read_dense(settings, LlamaConfig { epsilon: 1e-5, ..USUAL }, 1e6, None)?;
    let usual = Experts { count: 8, chosen: 2, inner: family.blueprint.shape.inner, normalises: true };
    family.blueprint.read_experts(settings, usual, &NAMES, |_| true)?;
    Ok(family)
}

fn read_dense(settings: &Settings, usual: LlamaConfig, theta: f64, window: Option<usize>) -> Result<Family> {
    let mut blueprint = LlamaConfig::read(settings, usual)?.blueprint()?;
    blueprint.read_rope(settings, theta)?;
    blueprint.read_windows(settings, settings.nullable("sliding_window", window)?, |_| true)?;
    Ok(Family::new(blueprint, "Llama", Some([1, 2])))
}
