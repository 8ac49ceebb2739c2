//! Bodies that a reading of their names does not do justice to.

use tile_dsl::matmul as times;
use tile_dsl::{All, Axis, In, Input, Length, One, Out, Parameter, Tile, Tiles, Times, View, Weights};
use tile_dsl::{Float, Position, kernel, matmul, matmul_chain, mma};

/// `out = (q kᵀ + q2 k2ᵀ) v`. Attention with a second, rotary part of its scores has this form. That product is as deep
/// as `E`, so it can take more stages than the pipeline has.
#[kernel(gpu(Q = 128, S = 64, D <= 64, E = 64, stages = 3), cpu(Q = 64, S = 64, D <= 64, E = 64))]
pub fn product_in_chain(
    out: Out<f32, (Q, D)>,
    q: In<f16, (Q, D)>,
    k: In<f16, (S, D)>,
    v: In<f16, (S, D)>,
    q2: In<f16, (Q, E)>,
    k2: In<f16, (S, E)>,
) {
    out.store(matmul_chain(S.tiles(), q, k.t(), v, |x, s| (x + matmul(q2, k2.at(s).t()), Tile::<Q, One>::full(1.0))));
}

/// `y = 2 x wᵀ`.
#[kernel(tile(M = 64, N = 64, K = 64))]
pub fn renamed_operands(y: Out<f32, (M, N)>, x: In<f16, (M, K)>, w: In<f16, (N, K)>) {
    let mut sum = Tile::zero();
    for k in K.tiles() {
        let (a, b) = (x.at(k), w.at(k).t());
        sum = mma(x.at(k), b, sum);
        sum = mma(a, w.at(k).t(), sum);
    }
    y.store(sum);
}

/// `y = x wᵀ`, under another name.
#[kernel(tile(M = 64, N = 64, K = 64))]
pub fn renamed_product(y: Out<f32, (M, N)>, x: In<f16, (M, K)>, w: In<f16, (N, K)>) {
    y.store(times(x, w.t()));
}

/// `y = x wᵀ`, in a helper. With 8-bit weights the variant is flipped.
#[kernel(types(f16, i8), tile(M = 64, N = 64, K = 128))]
pub fn helper_product<W: Float>(y: Out<f32, (M, N)>, x: In<f16, (M, K)>, w: In<W, (N, K)>) {
    y.store(project(x, w));
}

#[inline(always)]
fn project<X, W, M: Axis, K: Axis, N: Axis>(x: View<'_, X, M, All<K>>, w: View<'_, W, N, All<K>>) -> Tile<M, N>
where
    X: Parameter<Element: Times<W::Element, Sum = f32>, Access: Input>,
    W: Parameter<Element: Float, Access: Input>,
{
    matmul(x, w.t())
}

/// `y = x wᵀ`, summed as far as each tile's last row. The attribute says what the helpers do.
#[kernel(operands(x, w), cut(K), tile(M = 64, N = 64, K = 64))]
pub fn stated_product(y: Out<f32, (M, N)>, x: In<f16, (M, K)>, w: In<f16, (N, K)>) {
    let mut sum = Tile::zero();
    for k in up_to(K.tiles(), M.last()) {
        sum = sum + times(x.at(k), w.at(k).t());
    }
    y.store(sum);
}

#[inline(always)]
fn up_to<K: Axis, M>(tiles: Tiles<K>, last: Position<M>) -> Tiles<K> {
    tiles.through(last)
}

/// `y = x wᵀ + z v`, where the second term is a column. On sm_80 its sum crosses warps.
#[kernel(gpu(M = 64, N = 64, K = 64), sm_80(M = 64, N = 64, K = 64, warps = (2, 2)), cpu(M = 64, N = 64, K = 64))]
pub fn dot_beside_product(
    y: Out<f32, (M, N)>,
    x: In<f16, (M, K)>,
    w: In<f16, (N, K)>,
    z: In<f32, (M, K)>,
    v: In<f32, K>,
) {
    let mut sum = Tile::zero();
    for k in K.tiles() {
        sum = mma(x.at(k), w.at(k).t(), sum) + z.at(k).dot(v.at(k).load());
    }
    y.store(sum);
}

/// `y = x wᵀ`, plus the sum of the rows of `z`, plus the sum of all of `v`. Axis `J` has no tile size, so it lies down
/// the warps.
#[kernel(tile(M = 64, N = 64, K = 64))]
pub fn sums_beside_product(
    y: Out<f32, (M, N)>,
    x: In<f16, (M, K)>,
    w: In<f16, (N, K)>,
    z: In<f32, (J, N)>,
    v: In<f32, K>,
) {
    let (mut rows, mut total) = (Tile::<One, N>::zero(), Tile::<One, One>::zero());
    for j in J.tiles() {
        rows = rows + z.at(j).load().sum(j);
    }
    for k in K.tiles() {
        total = total + v.at(k).load().sum(k);
    }
    y.store(matmul(x, w.t()) + rows + total);
}

/// `y = w`, loaded through its transpose, and `z = 1`. The odd tile of `J` leaves threads no runs of columns.
#[kernel(tile(Row = 4, C <= 64, J = 3))]
pub fn transposed_weights(y: Out<f32, (Row, C)>, z: Out<f32, (Row, J)>, w: Weights<f32, (Row, C)>) {
    y.store(w.t().load().t());
    for j in J.tiles() {
        z.at(j).store(Tile::full(1.0));
    }
}

/// Fills each sequence's first `heads` rows with ones. Axis `H` has no tile size.
#[kernel(tile(C = 32))]
pub fn first_heads(y: Out<f32, (B, H, C)>, heads: Length<H, B>) {
    y.store(Tile::full(1.0));
}
