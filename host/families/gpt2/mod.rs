//! GPT-2's checkpoints: their configuration, and the names of their weights.

mod blueprint;
mod config;

pub use config::Gpt2Config;
