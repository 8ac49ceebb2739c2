#![no_std]
use tile_dsl::{In, Out, Tile, Weights, kernel, matmul};

#[kernel(operands(), tile(M = 64, N = 64, K = 64))]
pub fn denied_product(y: Out<f32, (M, N)>, x: In<f16, (M, K)>, w: Weights<f16, (N, K)>) {
    y.store(matmul(x, w.t())); //~? did not see this product
}

#[kernel(tile(R = 4, C = 64))]
pub fn hidden_cut(y: Out<f32, R>, x: In<f32, (R, C)>) {
    let (mut total, all) = (Tile::zero(), (C.tiles(),));
    let tiles = all.0.through(R.last()); //~ cut(..)
    for c in tiles {
        total = total + x.at(c).load().sum(c);
    }
    y.store(total);
}
