//! Turns the PTX that rustc emits into a small, complete module for each entry.
//!
//! The driver compiles a module when it is loaded, so a program pays only for the kernels that it launches.

mod link;
mod mark;
mod parse;
mod target;

pub(crate) use link::split;
pub(crate) use mark::Mark;

#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum Error {
    #[error("kernel `{entry}` uses `{symbol}`, which has no definition on the GPU")]
    Undefined { entry: String, symbol: String },
    #[error("cannot read rustc's PTX near `{0}`")]
    Malformed(String),
}
