//! The decoder-only transformer that every family is a case of: its weights, a batch's state, and the forward pass.

mod buffers;
mod forward;
mod loader;
mod parameters;
mod projection;
mod session;
mod slots;

pub(crate) use loader::Loader;
pub use parameters::Transformer;
pub(crate) use parameters::{Layer, Norm, Projection, Shape};
pub use session::Session;
