//! Every kernel in the program, with the words in which its author asked for each variant. Tools read this; a launch
//! needs none of it.

use crate::launch::Kernel;

pub use linkme;

/// One kernel. `#[kernel]` writes it, and the linker gathers them.
#[derive(Debug)]
pub struct Listing {
    /// What its launcher launches.
    pub kernel: &'static Kernel,
    /// The attribute's clauses that hold for all variants, as in `operands(x, w)`.
    pub facts: &'static [&'static str],
    /// One for each of the kernel's variants.
    pub sources: &'static [Source],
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
