#![no_std]
use tile_dsl::{In, Length, Out, kernel, matmul};

#[kernel(tile(N = 64, K = 128))]
pub fn load(
    y: Out<f16, (N, K)>,
    w: In<Sparse<f16>, (N, K)>, //~ a sparse tensor can only be multiplied by another view
) {
    y.store(w.load());
}

#[kernel(tile(M = 64, N = 128, K = 128))]
pub fn output(
    y: Out<Sparse<f16>, (M, N)>, //~ a sparse tensor can only be multiplied by another view
    x: In<f16, (M, K)>,
    w: In<f16, (N, K)>,
) {
    y.store(matmul(x, w.t()));
}

#[kernel(tile(M = 64, N = 128, K = 128))]
pub fn summed_across_rows(
    y: Out<f32, (M, N)>,
    x: In<f16, (M, K)>,
    w: In<Sparse<f16>, (K, N)>, //~ summing along its last axis
) {
    y.store(matmul(x, w));
}

#[kernel(tile(M = 64, N = 64, K = 128))]
pub fn two_types(
    y: Out<f32, (M, N)>,
    x: In<bf16, (M, K)>,
    w: In<Sparse<f16>, (N, K)>, //~ a product cannot multiply `x`, which holds `bf16`, by `w`, which holds `Sparse<f16>`
) {
    y.store(matmul(x, w.t()));
}

#[kernel(tile(M = 64, N = 64, K = 128))]
pub fn both_sides(
    y: Out<f32, (M, N)>,
    x: In<Sparse<f16>, (M, K)>,
    w: In<Sparse<f16>, (N, K)>, //~ a product cannot multiply `x`, which holds `Sparse<f16>`, by `w`
) {
    y.store(matmul(x, w.t()));
}

#[kernel(tile(M = 64, N = 64, K = 64))]
pub fn shallow_tile(
    y: Out<f32, (M, N)>,
    x: In<f16, (M, K)>,
    w: In<Sparse<f16>, (N, K)>, //~ a sparse tensor's last axis has tiles of 128
) {
    y.store(matmul(x, w.t()));
}

#[kernel(tile(M = 64, N = 64, K = 128))]
pub fn cut_short(
    y: Out<f32, (B, M, N)>,
    x: In<f16, (B, M, K)>,
    w: In<Sparse<f16>, (N, K)>, //~ runs to its end
    lengths: Length<K, B>,
) {
    y.store(matmul(x, w.t()));
}
