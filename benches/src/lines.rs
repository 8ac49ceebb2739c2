//! Lines of code, without blank lines and comments.
//!
//! The DSL's count is a kernel's file up to the next kernel, schedules included. The twin's is its device code alone,
//! without its launcher or the instruction wrappers that the twins share.

use crate::work::KernelWork;

/// The DSL kernel's lines and its twin's, if it has one.
pub fn count(work: KernelWork) -> Option<[usize; 2]> {
    macro_rules! sources {
        ($file:literal) => {
            [
                include_str!(concat!("../../gpu-kernels/src/", $file)),
                include_str!(concat!("../../gpu-kernels/src/handwritten/device/", $file)),
            ]
        };
    }
    let sources = match work {
        KernelWork::Linear(_) | KernelWork::LinearGelu(_) => sources!("linear.rs"),
        KernelWork::Attention(_) => sources!("attention.rs"),
        KernelWork::LayerNorm(_) => sources!("layer_norm.rs"),
        KernelWork::Gelu(_) => sources!("gelu.rs"),
        KernelWork::Softmax(_) => sources!("softmax.rs"),
        KernelWork::Matvec(_) => sources!("matvec.rs"),
        _ => return None,
    };
    Some(sources.map(|source| {
        let first_kernel = source.match_indices("#[kernel(").nth(1).map_or(source, |(second, _)| &source[..second]);
        first_kernel.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with("//")).count()
    }))
}
