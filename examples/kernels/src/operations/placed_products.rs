//! Views that data places, as the operands and results of products.

use tile_dsl::{In, Length, Out, Pages, Pick, Scatter, Segments, Tile, Weights, kernel, matmul, mma};

/// `y = x w[segment]ᵀ`, in clusters, and with the rows along the tensor cores' columns.
#[kernel(
    gpu(M = 64, N = 64, K = 64, cluster = 2),
    gpu(M = 32, N = 64, K = 64, rows = N, cluster = 2),
    sm_80(M = 32, N = 64, K = 64, rows = N, split = K),
    cpu(M = 24, N = 64, K = 64)
)]
pub fn segmented_product(y: Out<f32, (M, N)>, x: In<f16, (M, K)>, w: In<f16, (E, N, K)>, rows: Segments<M, E>) {
    y.store(matmul(x, w.t()));
}

/// For each segment, `y = q kᵀ v` over its own rows of all three.
#[kernel(tile(Q = 64, S = 64, D <= 64))]
pub fn packed_products(
    y: Out<f32, (Q, D)>,
    q: In<f16, (Q, D)>,
    k: In<f16, (S, D)>,
    v: In<f16, (S, D)>,
    queries: Segments<Q, B>,
    keys: Segments<S, B>,
) {
    let mut sum = Tile::zero();
    for s in S.tiles() {
        sum = mma(matmul(q, k.at(s).t()), v.at(s), sum);
    }
    y.store(sum);
}

/// `y[b] = q[b] kᵀ v`, over the first `length` rows that `b`'s pages hold, which are shorter than a tile. The rows of
/// `q` and `y` are groups.
#[kernel(group(Q, G), tile(Q = 64, S = 64, D <= 64))]
pub fn paged_products(
    y: Out<f32, (B, Q, G, D)>,
    q: In<f16, (B, Q, G, D)>,
    k: In<f16, (S, D)>,
    v: In<f16, (S, D)>,
    pages: Pages<S, B, 8>,
    length: Length<S, B>,
) {
    let mut sum = Tile::zero();
    for s in S.tiles() {
        sum = mma(matmul(q, k.at(s).t()), v.at(s), sum);
    }
    y.store(sum);
}

/// `y[b] = x[b] w[experts[b]]ᵀ`, summed as far as `length[b]`. The rows of `x` and `y` are groups.
#[kernel(
    group(M, G),
    gpu(M = 64, N = 64, K = 64, split = K),
    sm_80(M = 64, N = 64, K = 64, split = K),
    cpu(M = 64, N = 48, K = 64),
)]
pub fn picked_product(
    y: Out<f16, (B, M, G, N)>,
    x: In<f16, (B, M, G, K)>,
    w: Weights<f16, (E, N, K)>,
    experts: Pick<E, B>,
    length: Length<K, B>,
) {
    y.store(matmul(x, w.t()));
}

/// `y[rows[m]] = x[m] wᵀ`.
#[kernel(tile(M = 64, N = 48, K = 64))]
pub fn scattered_product(y: Scatter<f32, (V, N)>, x: In<f16, (M, K)>, w: In<f16, (N, K)>, rows: In<i32, M>) {
    y.store_at(rows.load(), matmul(x, w.t()), (M, N));
}
