//! From picks on the device to text, for one prompt or many.
//!
//! A [`Continuation`] turns one sequence's picks into text, and knows when it ends. Alone, it gets them from a
//! [`Decoder`], and the pair is a [`Run`], which a [`Generation`] streams. In a [`Batch`], many share a pool of slots.

mod batch;
mod continuation;
mod decoder;
mod options;
mod pool;
mod run;
mod stops;
mod stream;

pub(crate) use batch::Batch;
pub(crate) use continuation::Continuation;
pub(crate) use decoder::Decoder;
pub use options::Options;
pub(crate) use run::Run;
pub use stream::Generation;
