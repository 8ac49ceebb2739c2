//! GPT-2 and Llama inference from Rust tile kernels, on NVIDIA GPUs and the CPU.
//!
//! A [`Model`] is a checkpoint loaded onto a [`Device`]. Following [`Options`], it continues a prompt as a
//! [`Generation`], which yields text as it is made and ends in a [`Completion`]. It also runs batches, holds a [`Chat`]
//! and gives a text a [`Score`]. This crate only moves data and orders launches: all arithmetic on tensors is in
//! `gpu-kernels`, and all that is particular to a device is in `tile-runtime`.
//!
//! ```no_run
//! use tilegpt::{Device, Dtype, Model, Options};
//!
//! let device = Device::cuda(0).or_else(|_| Device::cpu())?;
//! let model = Model::load("openai-community/gpt2", &device, Dtype::F16)?;
//! for text in model.generate("The ferry left at dawn,", &Options::default().max_tokens(32))? {
//!     print!("{}", text?);
//! }
//! # Ok::<(), tilegpt::Error>(())
//! ```

mod chat;
mod checkpoint;
mod completion;
mod dtype;
mod error;
mod family;
mod generation;
mod gpt2;
mod inventory;
mod limits;
mod llama;
mod model;
mod network;
mod sampling;
mod score;
mod text;
mod transformer;
mod weights;

#[doc(hidden)]
pub mod engine;

pub use chat::Chat;
pub use completion::{Completion, FinishReason};
pub use dtype::Dtype;
pub use error::Error;
pub use generation::{Generation, Options};
pub use model::Model;
pub use score::Score;
pub use tile_runtime::Device;
