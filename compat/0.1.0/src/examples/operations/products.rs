//! Products on the tensor cores.

use tile_dsl::{Atomic, Element, Float, In, Length, Out, Storage, Tile, kernel, matmul, mma};

/// `y = x wᵀ`, whose columns are also added to `sums`.
#[kernel(gpu(M = 64, N = 48, K = 64, max_blocks = 6), gpu(M = 192, N = 80, K = 64), cpu(M = 48, N = 80, K = 96))]
pub fn product(y: Out<f32, (M, N)>, sums: Atomic<f32, N>, x: In<f16, (M, K)>, w: In<f16, (N, K)>) {
    let product = matmul(x, w.t());
    y.store(product);
    sums.add(product, (M, N));
}

/// `y = x wᵀ`, a tile at a time, for each kind of pair that the tensor cores take.
#[kernel(
    types(
        (i32, i8, i8),
        (f32, e4m3, e4m3),
        (f32, i8, f16),
        (f32, e4m3, bf16),
        (f32, Sparse<f16>, f16),
        (f32, Sparse<bf16>, bf16),
    ),
    tile(M = 128, N = 48, K = 128),
    // A right side that is narrower, or sparse, takes the tensor cores' rows.
    types(
        (f32, f16, i8),
        (f32, f16, e4m3),
        (f32, bf16, i8),
        (f32, bf16, e4m3),
        (f32, f16, Sparse<f16>),
        (f32, bf16, Sparse<bf16>),
    ),
    tile(M = 48, N = 128, K = 128),
)]
pub fn stepwise_product<Y: Element, X: Storage, W: Storage>(y: Out<Y, (M, N)>, x: In<X, (M, K)>, w: In<W, (N, K)>) {
    let mut sum = Tile::full(Default::default());
    for k in K.tiles() {
        sum = mma(x.at(k), w.at(k).t(), sum);
    }
    y.store(sum);
}

/// `y[b] = x wᵀ`, summed only as far as `lengths[b]`.
#[kernel(
    types((i32, i8, i8), (f32, e4m3, e4m3), (f32, e4m3, bf16)),
    tile(M = 64, N = 32, K = 256),
    types((f32, f16, e4m3)),
    tile(M = 32, N = 64, K = 256)
)]
pub fn cut_product<Y: Element, X: Float, W: Float>(
    y: Out<Y, (B, M, N)>,
    x: In<X, (M, K)>,
    w: In<W, (N, K)>,
    lengths: Length<K, B>,
) {
    y.store(matmul(x, w.t()));
}

/// `y = x wᵀ`, where `x` passes through registers, and so is rounded to `W`.
#[kernel(types((i32, i8), (f32, e4m3)), tile(M = 64, N = 80, K = 128))]
pub fn tile_product<Y: Element, W: Float>(y: Out<Y, (M, N)>, x: In<f32, (M, K)>, w: In<W, (N, K)>) {
    let mut sum = Tile::full(Default::default());
    for k in K.tiles() {
        sum = mma(x.at(k).load(), w.at(k).t(), sum);
    }
    y.store(sum);
}

/// Stores `x wᵀ` in 8 bits, or adds it.
#[kernel(types(i8), tile(M = 64, N = 128, K = 64), types(e4m3), tile(M = 64, N = 48, K = 64))]
pub fn rounded_product<Y: Float>(y: Out<Y, (M, N)>, x: In<f16, (M, K)>, w: In<f16, (N, K)>, add: bool) {
    let product = matmul(x, w.t());
    if add { y.accumulate(product) } else { y.store(product) }
}
