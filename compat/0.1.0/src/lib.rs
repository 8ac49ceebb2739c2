//! The kernels that release 0.1.0 showed to authors, in one crate so that they take one build for the GPU.
#![no_std]

pub mod examples;
pub mod standalone;
pub mod tutorial;
