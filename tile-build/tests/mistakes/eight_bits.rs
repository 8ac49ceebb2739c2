#![no_std]
use tile_dsl::{In, Out, kernel, matmul};

#[kernel(tile(M = 64, N = 64, K = 128))]
pub fn two_kinds(
    y: Out<f32, (M, N)>,
    x: In<i8, (M, K)>,
    w: In<e4m3, (N, K)>, //~ a product cannot multiply `x`, which holds `i8`, by `w`, which holds `e4m3`
) {
    y.store(matmul(x, w.t()));
}

#[kernel(tile(M = 64, N = 64, K = 128))]
pub fn sum_is_whole(y: Out<f32, (M, N)>, x: In<i8, (M, K)>, w: In<i8, (N, K)>) {
    y.store(matmul(x, w.t())); //~ expected `Tile<M, N>`, found `Tile<M, N, i32>`
}

#[kernel(tile(M = 64, N = 64, K = 24))]
pub fn shallow_tile(
    y: Out<f32, (M, N)>,
    x: In<f16, (M, K)>,
    w: In<i8, (N, K)>, //~ `K` needs a multiple of 16, not 24
) {
    y.store(matmul(x, w.t()));
}

#[kernel(tile(M = 64, N = 48, K = 128))] //~ they lie along `N`, because its side of the product is narrow
pub fn narrow_side_takes_the_rows(y: Out<f32, (M, N)>, x: In<f16, (M, K)>, w: In<i8, (N, K)>) {
    y.store(matmul(x, w.t()));
}

#[kernel(tile(M = 64, N = 128, K = 128))]
pub fn narrow_side_is_not_transposed(
    y: Out<f32, (M, N)>,
    x: In<f16, (M, K)>,
    w: In<i8, (K, N)>, //~ must have the summed axis last
) {
    y.store(matmul(x, w));
}
