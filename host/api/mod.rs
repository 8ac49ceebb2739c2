//! The library's public types, which turn texts into requests to the engine, and its events back into text.

mod batch;
mod chat;
mod completion;
mod continuation;
mod generation;
mod load;
mod model;
mod options;
mod score;
mod stops;

pub use chat::Chat;
pub use completion::{Completion, FinishReason};
pub use generation::Generation;
pub use model::Model;
pub use options::Options;
pub use score::Score;
