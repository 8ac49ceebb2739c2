//! GPT-2: its configuration, its weights on a device, a batch's state, and the forward pass.

mod buffers;
mod config;
mod forward;
mod parameters;
mod projection;
mod session;

pub use config::Config;
pub use parameters::Gpt2;
pub use session::Session;

/// What some checkpoints put before every tensor's name but the head's.
pub(crate) const TENSOR_PREFIX: &str = "transformer.";
