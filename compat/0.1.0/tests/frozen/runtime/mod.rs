//! The runtime through its public interface, on the CPU.

mod borrowed;
mod graphs;
mod tensors;
mod tools;
