//! A product whose rows come in segments, each with weights of its own, as in a mixture of experts.

use tile_dsl::{Float, In, Out, Segments, Weights, kernel, matmul};

/// `y = x wᵀ`, where the first `rows[0]` rows take `w[0]`, the next `rows[1]` take `w[1]`, and so on.
#[kernel(
    types(bf16),
    gpu(M = 128, N = 256, K = 64),
    gpu(M = 16, N = 64, K = 256, rows = N, split = K, stream = w),
    cpu(M = 96, N = 128, K = 256)
)]
pub fn grouped_matmul<T: Float>(y: Out<T, (M, N)>, x: In<T, (M, K)>, w: Weights<T, (E, N, K)>, rows: Segments<M, E>) {
    y.store(matmul(x, w.t()));
}
