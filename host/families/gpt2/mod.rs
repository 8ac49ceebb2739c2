//! GPT-2's checkpoints: their configuration, and the names of their weights.

mod blueprint;
mod config;

use super::Family;
use crate::checkpoint::Settings;
use crate::error::Result;

pub use config::Gpt2Config;
pub(super) use config::TANH_GELU;

pub(super) fn read(settings: &Settings) -> Result<Family> {
    let blueprint = Gpt2Config::read(settings)?.blueprint()?;
    Ok(Family { tensor_prefixes: &["transformer."], ..Family::new(blueprint, "GPT2", Some([50256; 2])) })
}
