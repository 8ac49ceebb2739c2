//! Transposition. The GPU lowering takes the tile through shared memory, so that both tensors move in whole rows.

use tile_dsl::{Float, In, Out, kernel};

/// `y = xᵀ`.
#[kernel(types(i8, bf16, f32), tile(M = 64, N = 64))]
pub fn transpose<T: Float>(y: Out<T, (N, M)>, x: In<T, (M, N)>) {
    y.store(x.load().t());
}
