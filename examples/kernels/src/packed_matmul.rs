//! A product with weights of 4 to 8 bits.

use tile_dsl::{In, Out, Weights, kernel, matmul};

/// `y = x wᵀ`, for weights that `Device::packed` made in any format.
#[kernel]
pub fn packed_matmul(y: Out<f32, (M, N)>, x: In<f16, (M, K)>, w: Weights<Packed<f16>, (N, K)>) {
    y.store(matmul(x, w.t()));
}
