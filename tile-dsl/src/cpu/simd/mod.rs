//! The CPU's vector code: conversions and matrix products.
//!
//! Each routine is a [`level::Job`], written once over [`lanes::Lanes`] and compiled for every instruction set. The
//! best that the processor has is chosen at run time, so one binary serves every machine.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod cache;
mod convert;
mod dot;
mod lanes;
mod level;
mod matrix;
mod multiply;
mod pack;
mod portable;
mod unpack;

pub(crate) use cache::{LINE_BYTES, prefetch};
pub(crate) use convert::{narrow, widen};
pub(crate) use dot::dot;
pub(crate) use level::vectorised;
pub(crate) use matrix::Matrix;
pub(crate) use multiply::multiply_add;
pub(crate) use unpack::{BLOCK, MOST_BLOCKS, PackedRows};

#[cfg(test)]
mod tests;
