//! The decoder-only transformer that every family is a case of: its weights, a batch's state, and the forward pass.

mod activations;
mod attention;
mod blueprint;
mod caches;
mod forward;
mod loader;
mod norm;
mod parameters;
mod projection;
mod prompt;
mod sampler;
mod session;
mod shape;
mod slots;
mod sparse;

pub use blueprint::Blueprint;
pub(crate) use blueprint::{HEAD, Part, StoredLayer, StoredNorm, StoredProjection};
pub use parameters::Transformer;
pub(crate) use parameters::{Activation, Positions};
pub use session::Session;
pub(crate) use shape::Shape;
pub use sparse::sparse_is_faster;
