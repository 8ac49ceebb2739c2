//! A product on the FP8 tensor cores.

use tile_dsl::{In, Out, Tile, kernel, matmul};

/// `y = x wᵀ scale`. Hopper keeps about 14 bits of a sum within one FP8 product, so this adds up one for each tile.
#[kernel(gpu(M = 192, N = 128, K = 128), cpu(M = 96, N = 128, K = 256))]
pub fn fp8_matmul(y: Out<bf16, (M, N)>, x: In<e4m3, (M, K)>, w: In<e4m3, (N, K)>, scale: f32) {
    let mut sum = Tile::zero();
    for k in K.tiles() {
        sum = sum + matmul(x.at(k), w.at(k).t());
    }
    y.store(sum * scale);
}
