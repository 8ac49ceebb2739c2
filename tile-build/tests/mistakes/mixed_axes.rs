#![no_std]
use tile_dsl::{Float, In, Out, kernel, matmul};

#[kernel(tile(Row = [8, 32], C = 32))]
pub fn sum<T: Float>(y: Out<T, (Row, C)>, x: In<T, (Row, C)>) {
    y.store(x.load() + x.load().t()); //~ axis `Row` meets axis `C` //= y.store(x.load() + x.load());
}

#[kernel(tile(Row = [8, 32], C = 32))]
pub fn store<T: Float>(y: Out<T, (Row, C)>, x: In<T, (Row, C)>) {
    y.store(x.load().t()); //~ expected `Tile<Row, C>`, found `Tile<C, Row>` //= y.store(x.load());
}

#[kernel(tile(M = 64, N = [64, 128], K = 64))]
pub fn product<T: Float>(y: Out<T, (M, N)>, x: In<T, (M, K)>, w: In<T, (N, K)>) {
    y.store(matmul(x, w)); //~ expected `View<'_, _, All<K>, N>`, found `View<'_, w_, N, All<K>>` //= y.store(matmul(x, w.t()));
}
