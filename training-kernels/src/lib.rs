//! Attention, the norms and cross-entropy, each with its gradients. Python's `tilegpt.kernels` calls them.
//!
//! ```
//! # fn main() -> Result<(), tile_runtime::Error> {
//! let device = tile_runtime::Device::cpu()?;
//! let (logits, targets) = (device.tensor(&[1, 2], &[3.0f32, 3.0])?, device.tensor(&[1], &[1])?);
//! let (mut loss, mut log_totals) = (device.zeros(&[1])?, device.zeros(&[1])?);
//! training_kernels::cross_entropy_forward(&device, &mut loss, &mut log_totals, &logits, &targets, -100)?;
//! assert!((loss.to_vec()?[0] - 2f32.ln()).abs() < 1e-6);
//! # Ok(()) }
//! ```
#![no_std]

mod attention;
mod cross_entropy;
mod norm;

#[cfg(not(target_arch = "nvptx64"))]
pub use {
    attention::{attention_backward, attention_forward, begin_attention_backward, end_attention_backward},
    cross_entropy::{cross_entropy_backward, cross_entropy_forward},
    norm::{norm_backward, norm_forward, norm_parameter_gradients},
};
