//! The checkpoints of Llama and of Qwen2, which differs only in its biases: their configuration and weights' names.

mod config;
mod parameters;
mod rope;

pub use config::Config;
pub use rope::{Rope, Scaling};

/// What most checkpoints put before every tensor's name but the head's.
pub(crate) const TENSOR_PREFIX: &str = "model.";
