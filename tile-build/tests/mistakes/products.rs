#![no_std]
use tile_dsl::{Atomic, In, Out, Tile, kernel, matmul, mma};

#[kernel(gpu(M = 64, N = 112, K = 64))] //= #[kernel(gpu(M = 64, N = 128, K = 64))]
pub fn odd_width(y: Out<f32, (M, N)>, x: In<f16, (M, K)>, w: In<f16, (N, K)>) { //~ `N` is a product's columns
    y.store(matmul(x, w.t()));
}

#[kernel(gpu(M = 64, N = 64, K = 24))] //= #[kernel(gpu(M = 64, N = 64, K = 32))]
pub fn half_a_step(y: Out<f32, (M, N)>, x: In<f32, (M, K)>, w: In<f16, (N, K)>) { //~ a multiple of 32 bytes
    y.store(K.tiles().fold(Tile::zero(), |sum, k| mma(x.at(k).load(), w.at(k).t(), sum)));
}

#[kernel(gpu(M = 64, N = 128, K = 128))]
pub fn bytes_across(y: Out<i32, (M, N)>, x: In<f32, (M, K)>, w: In<i8, (K, N)>) { //~ must then be its last axis //= pub fn bytes_across(y: Out<f32, (M, N)>, x: In<f32, (M, K)>, w: In<f16, (K, N)>) {
    y.store(K.tiles().fold(Tile::full(Default::default()), |sum, k| mma(x.at(k).load(), w.at(k), sum)));
}

#[kernel(gpu(M = 64, K = 64, N = 64))]
pub fn adds_transposed(y: Atomic<f32, (N, M)>, x: In<f16, (M, K)>, w: In<f16, (N, K)>) {
    for n in N.tiles() {
        y.at(n).t().add_product(x, w.at(n).t()); //~ transpose and swap the two sides //= y.at(n).add_product(w.at(n), x.t());
    }
}

#[kernel(gpu(M = 64, K = 32, N = 64))]
pub fn adds_f32(y: Atomic<f32, (M, N)>, x: In<f32, (M, K)>, w: In<f32, (N, K)>) { //= pub fn adds_f32(y: Atomic<f32, (M, N)>, x: In<f16, (M, K)>, w: In<f16, (N, K)>) {
    for n in N.tiles() {
        y.at(n).add_product(x, w.at(n).t()); //~ takes views of `f16` or `bf16`
    }
}

#[kernel(tile(N = 4, K <= 64))]
pub fn dot_as_f32(y: Out<f32, N>, x: In<f32, K>, w: In<f32, (N, K)>) {
    y.store(w.dot_as::<f32>(x.load())); //~ use `dot` //= y.store(w.dot(x.load()));
}
