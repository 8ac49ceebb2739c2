//! Packed matrices, and products whose warps take slices of the loop.

use tile_dsl::{Float, In, Out, Storage, Tile, kernel, mma};

/// `y = w`, in tiles that start in the middle of blocks and of groups.
#[kernel(types(Packed<f16>, Packed<bf16>), gpu(N = 3, K = 40), cpu(N = 3, K = 200))]
pub fn widen<W: Storage>(y: Out<f32, (N, K)>, w: In<W, (N, K)>) {
    y.store(w.load());
}

/// `y = wᵀ`.
#[kernel(tile(K = 24, N = 8))]
pub fn widen_transposed(y: Out<f32, (K, N)>, w: In<Packed<f16>, (N, K)>) {
    y.store(w.t().load());
}

/// `y = w x`.
#[kernel(types(Packed<f16>, Packed<bf16>), gpu(N = 5, K = 96), cpu(N = 5, K = 4200))]
pub fn packed_dot<W: Storage>(y: Out<f32, N>, w: In<W, (N, K)>, x: In<f32, K>) {
    let mut sum = Tile::zero();
    for k in K.tiles() {
        sum = sum + w.at(k).dot(x.at(k).load());
    }
    y.store(sum);
}

/// `y = w xᵀ`, a tile at a time and with the packed side on the left.
#[kernel(
    types((f16, Packed<f16>), (bf16, Packed<bf16>)),
    gpu(N = 16, M = 16, K = 128, slices = 3, few = M),
    tile(N = 64, M = 48, K = 128)
)]
pub fn packed_by_dense<T: Float, W: Storage>(y: Out<f32, (N, M)>, w: In<W, (N, K)>, x: In<T, (M, K)>) {
    let mut sum = Tile::zero();
    for k in K.tiles() {
        sum = mma(w.at(k), x.at(k).t(), sum);
    }
    y.store(sum);
}
