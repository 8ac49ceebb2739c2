#![no_std]
use tile_dsl::{Float, In, Out, kernel, matmul};

#[kernel(tile(Row = [4, 8], C = 256))]
pub fn store<T: Float>(y: Out<i32, (Row, C)>, x: In<T, (Row, C)>) {
    y.store(x.load()); //~ expected `Tile<Row, C, i32>`, found `Tile<Row, C>`
}

#[kernel(tile(Row = [4, 8], C = 256))]
pub fn sum<T: Float>(y: Out<T, (Row, C)>, x: In<T, (Row, C)>, counts: In<i32, (Row, C)>) {
    y.store(x.load() + counts.load()); //~ cannot add `Tile<Row, C, i32>` to `Tile<Row, C>`
}

#[kernel(tile(C = [128, 256]))]
pub fn unknown(
    y: Out<f32, C>,
    x: In<f64, C>, //~ an element is `f16`, `bf16`, `f32`
) {
    y.store(x.load());
}

#[kernel(tile(M = 64, N = [64, 128], K = 64))]
pub fn product(
    y: Out<f32, (M, N)>,
    x: In<bf16, (M, K)>,
    w: In<f16, (N, K)>, //~ a product cannot multiply `x`, which holds `bf16`, by `w`, which holds `f16`
) {
    y.store(matmul(x, w.t()));
}
