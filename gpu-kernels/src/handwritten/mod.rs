//! Thread-level twins of the DSL's kernels, against which the benchmarks measure what the DSL costs.
//!
//! Each is written as it would be in CUDA C++, with its own indices, shared memory, barriers and warp roles, and uses
//! nothing of the DSL but the contract that launches it. They take bf16, run on Hopper alone, and compute what the
//! kernels of the same names do.

#[cfg(target_arch = "nvptx64")]
mod device;
mod geometry;
#[cfg(not(target_arch = "nvptx64"))]
mod host;

#[cfg(not(target_arch = "nvptx64"))]
pub use host::{attention, gelu, layer_norm, linear, matvec, softmax};
