//! The decoder-only transformer that every family is a case of: its weights, its KV cache and the forward pass.

mod activations;
mod attention;
mod band;
mod batch;
mod cache;
mod dtype;
mod experts;
mod forward;
mod inventory;
mod layout;
mod loader;
mod norm;
mod parameters;
mod projection;
mod quantise;
mod rotary;
mod sparse;

pub use activations::Activations;
pub(crate) use activations::MOST_ROWS;
pub use batch::{Batch, Inputs, Span};
pub use cache::KvCache;
pub use dtype::{Dtype, Half};
pub(crate) use inventory::verify;
pub use parameters::Transformer;
pub use sparse::{SparseRule, sparse_is_faster};
