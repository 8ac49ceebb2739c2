//! The runtime through its public interface, on the CPU.

mod graphs;
mod tensors;
