//! The decoder-only transformer that every family is a case of: its weights, a batch's state, and the forward pass.

mod attention;
mod buffers;
mod caches;
mod forward;
mod loader;
mod parameters;
mod projection;
mod sampler;
mod session;
mod slots;

pub(crate) use loader::Loader;
pub use parameters::Transformer;
pub(crate) use parameters::{Activation, Layer, Norm, Positions, Projection, Shape};
pub use session::Session;
