#![no_std]
use tile_dsl::{Atomic, Float, In, Out, kernel};

#[kernel(tile(Row = 4, C = [256, 1024]))] //= #[kernel(tile(Row = 4, C <= [256, 1024]))]
pub fn centre<T: Float>(y: Out<T, (Row, C)>, x: In<T, (Row, C)>) {
    let x = x.load();
    y.store(x - x.mean(C)); //~ axis `C` is spread over the grid, so a block cannot reduce along it
}

#[kernel(tile(M = 64, N = 64, K = 64))]
pub fn sums_a_product(y: Out<f32, (M, N)>, total: Atomic<f32, (K, N)>, x: In<f16, (M, K)>, z: In<f16, (M, N)>) {
    for k in K.tiles() {
        total.at(k).add(tile_dsl::matmul(x.at(k).t(), z), (k, N)); //~ for a product, `add_product` //= total.at(k).add_product(x.at(k).t(), z);
    }
    y.store(z.load());
}
