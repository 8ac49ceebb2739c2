//! A linear layer over many rows, on the tensor cores.

use crate::Epilogue;
use tile_dsl::{Float, In, Out, Weights, kernel, matmul};

/// Computes `x wᵀ + bias`, and gives it to `y` as `epilogue` says.
#[kernel(
    types((f16, f16), (f32, f16), (bf16, bf16), (f32, bf16)),
    gpu(M = 128, N = [256, 192, 128], K = 64),
    gpu(M = 64, N = 64, K = 128, occupancy = 2, prefetch = w),
    gpu(M = 64, N = [32, 16, 8], K = 256, prefetch = w),
    sm_80(M = 64, N = 32, K = 128, max_blocks = 512),
    sm_80(M = 128, N = 128, K = 64, warps = (2, 2), stages = 2, occupancy = 2),
    cpu(M = 256, N = 128, K = 256),
)]
pub fn linear<Y: Float, T: Float>(
    y: Out<Y, (B, M, N)>,
    x: In<T, (B, M, K)>,
    w: Weights<T, (N, K)>,
    bias: Option<Weights<f32, N>>,
    epilogue: Epilogue,
) {
    // Loaded first, the bias arrives during the product.
    let bias = bias.map(|bias| bias.load());
    let product = matmul(x, w.t());
    epilogue.finish(y, bias.map_or(product, |bias| product + bias));
}
