//! Two accumulators on the tensor cores, joined before they reach memory.

use tile_dsl::{Float, In, Out, Tile, kernel, mma};

/// SwiGLU: `y = silu(x gateᵀ) * (x upᵀ)`.
#[kernel(types(bf16), gpu(M = 128, N = 96, K = 64, cluster = 2), cpu(M = 48, N = 96, K = 192))]
pub fn gated_matmul<T: Float>(y: Out<T, (M, N)>, x: In<T, (M, K)>, gate: In<T, (N, K)>, up: In<T, (N, K)>) {
    let (mut gates, mut values) = (Tile::zero(), Tile::zero());
    for k in K.tiles() {
        gates = mma(x.at(k), gate.at(k).t(), gates);
        values = mma(x.at(k), up.at(k).t(), values);
    }
    y.store(gates / (1.0 + (-gates).exp()) * values);
}
