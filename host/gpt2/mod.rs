//! GPT-2's checkpoints: their configuration, and the names of their weights.

mod config;
mod parameters;

pub use config::Config;

/// What some checkpoints put before every tensor's name but the head's.
pub(crate) const TENSOR_PREFIX: &str = "transformer.";
