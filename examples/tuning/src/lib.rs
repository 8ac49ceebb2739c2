//! Kernels with no schedule, which the benchmark sets beside GPT's tuned ones. The feature `tune` adds candidates.
#![no_std]

use tile_dsl::{Float, In, Out, kernel, math, matmul};

/// The softmax of each row.
#[cfg_attr(feature = "tune", kernel(types(bf16), tune))]
#[cfg_attr(not(feature = "tune"), kernel(types(bf16)))]
pub fn plain_softmax<T: Float>(y: Out<T, (Row, C)>, x: In<T, (Row, C)>) {
    let x = x.load();
    let weights = (x - x.max(C)).exp();
    y.store(weights / weights.sum(C));
}

/// GELU in its tanh form.
#[cfg_attr(feature = "tune", kernel(types(bf16), tune))]
#[cfg_attr(not(feature = "tune"), kernel(types(bf16)))]
pub fn plain_gelu<T: Float>(y: Out<T, (Row, C)>, x: In<T, (Row, C)>) {
    y.store(x.load().map(|x| 0.5 * x * (1.0 + math::tanh(0.797_884_6 * (x + 0.044_715 * x * x * x)))));
}

/// `y = x wᵀ`.
#[cfg_attr(feature = "tune", kernel(types(bf16), tune))]
#[cfg_attr(not(feature = "tune"), kernel(types(bf16)))]
pub fn plain_matmul<T: Float>(y: Out<T, (M, N)>, x: In<T, (M, K)>, w: In<T, (N, K)>) {
    y.store(matmul(x, w.t()));
}
