//! Products of other types and shapes than a layer's.

use tile_dsl::{Float, In, Out, kernel, matmul, mma};

/// `y = x wᵀ` in `f32`. The GPU rounds both sides to TF32.
#[kernel(gpu(M = 128, N = 256, K = 32, cluster = 2), gpu(M = 64, N = 64, K = 32), cpu(M = 128, N = 128, K = 256))]
pub fn tf32_matmul(y: Out<f32, (M, N)>, x: In<f32, (M, K)>, w: In<f32, (N, K)>) {
    y.store(matmul(x, w.t()));
}

/// `y = a b`, in tiles that fill no whole number of the copy engine's boxes. As with any product, rows may be packed.
#[kernel(types(f16), tile(M = 64, N = 96, K = 96))]
pub fn matmul_in_96s<T: Float>(y: Out<T, (M, N)>, a: In<T, (M, K)>, b: In<T, (K, N)>) {
    y.store(matmul(a, b));
}

/// `y = x wᵀ + x a b scale`, for a rank `R` of up to 16.
#[kernel(types(bf16), tile(M = 128, N = 128, K = 64, R <= 16))]
pub fn lora<T: Float>(
    y: Out<T, (M, N)>,
    x: In<T, (M, K)>,
    w: In<T, (N, K)>,
    a: In<T, (K, R)>,
    b: In<T, (R, N)>,
    scale: f32,
) {
    y.store(mma(matmul(x, a) * scale, b, matmul(x, w.t())));
}

/// The gradient of a layer's weights, `dyᵀ x`, which sums along the rows of both.
#[kernel(types(bf16))]
pub fn weight_gradient<T: Float>(dw: Out<f32, (N, K)>, dy: In<T, (M, N)>, x: In<T, (M, K)>) {
    dw.store(matmul(dy.t(), x));
}
