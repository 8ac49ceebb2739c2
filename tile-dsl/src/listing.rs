//! Every kernel in the program, with the words in which its author asked for each variant. Tools read this; a launch
//! needs none of it.

use crate::launch::Kernel;

pub use linkme;

/// One kernel. `#[kernel]` writes it, and the linker gathers them.
#[derive(Debug)]
pub struct Listing {
    /// What its launcher launches.
    pub kernel: &'static Kernel,
    /// The path of its module, from the crate's name on.
    pub module: &'static str,
    /// Its launcher as a Python function, with no body but the docstring.
    pub stub: &'static str,
    /// One for each of the kernel's parameters.
    pub inputs: &'static [Input],
    /// The attribute's clauses that hold for all variants, as in `operands(x, w)`.
    pub facts: &'static [&'static str],
    /// One for each of the kernel's variants.
    pub sources: &'static [Source],
}

/// What a launcher takes for a parameter.
#[derive(Clone, Copy, Debug)]
pub enum Input {
    /// A tensor.
    Tensor,
    /// A tensor, or none.
    Optional,
    /// A scalar, with what gives the name of its type.
    Scalar(fn() -> &'static str),
}

/// The part of the attribute that made a variant.
#[derive(Debug)]
pub struct Source {
    /// The generic parameters' types, as in `f16, f32`.
    pub types: &'static str,
    /// A clause that would make this schedule alone, as in `gpu(M = 64, N = 128, K = 64, stages = 3)`.
    pub schedule: &'static str,
    /// Whether it is a candidate that the clause `tune` added.
    pub proposed: bool,
}

/// The program's kernels, in no particular order.
#[linkme::distributed_slice]
pub static LISTINGS: [Listing];
