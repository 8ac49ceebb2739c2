//! The checkpoints of Llama and of Qwen2, which differs only in its biases: their configuration and weights' names.

mod blueprint;
mod config;
mod rope;

pub use config::LlamaConfig;
use rope::Rope;
