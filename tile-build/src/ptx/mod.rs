//! Turns the PTX that rustc emits into a small, complete module for each entry.
//!
//! The driver compiles a module when it is loaded, so a program pays only for the kernels that it launches.

mod link;
mod mark;
mod parse;
mod target;

pub(crate) use link::{Module, split};
pub(crate) use mark::Mark;

/// The code that shapes a module. A module that other code shaped is out of date.
pub(crate) const SOURCE: [&str; 4] =
    [include_str!("link.rs"), include_str!("mark.rs"), include_str!("parse.rs"), include_str!("target.rs")];

#[derive(Debug, PartialEq, thiserror::Error)]
pub(crate) enum Error {
    #[error("kernel `{entry}` uses `{symbol}`, which has no definition on the GPU")]
    Undefined { entry: String, symbol: String },
    #[error("cannot read rustc's PTX near `{0}`")]
    Malformed(String),
}
