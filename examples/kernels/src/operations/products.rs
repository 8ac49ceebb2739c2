//! Products on the tensor cores.

use tile_dsl::{Atomic, In, Out, kernel, matmul};

/// `y = x wᵀ`, whose columns are also added to `sums`.
#[kernel(gpu(M = 64, N = 48, K = 64, max_blocks = 6), gpu(M = 192, N = 80, K = 64), cpu(M = 48, N = 80, K = 96))]
pub fn product(y: Out<f32, (M, N)>, sums: Atomic<f32, N>, x: In<f16, (M, K)>, w: In<f16, (N, K)>) {
    let product = matmul(x, w.t());
    y.store(product);
    sums.add(product, (M, N));
}
