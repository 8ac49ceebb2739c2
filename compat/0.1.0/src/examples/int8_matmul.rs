//! An exact product on the 8-bit tensor cores.

use tile_dsl::{In, Out, kernel, matmul};

/// `y = x wᵀ`, which wraps if it does not fit an `i32`.
#[kernel(gpu(M = 128, N = 256, K = 128, cluster = 2), cpu(M = 96, N = 128, K = 256))]
pub fn int8_matmul(y: Out<i32, (M, N)>, x: In<i8, (M, K)>, w: In<i8, (N, K)>) {
    y.store(matmul(x, w.t()));
}
