#![no_std]
use tile_dsl::{In, Out, Tile, Weights, kernel, matmul};

#[kernel(operands(), tile(M = 64, N = 64, K = 64))] //= #[kernel(operands(x, w), tile(M = 64, N = 64, K = 64))]
pub fn denied_product(y: Out<f32, (M, N)>, x: In<f16, (M, K)>, w: Weights<f16, (N, K)>) {
    y.store(matmul(x, w.t())); //~ did not see this product
}

#[kernel(tile(R = 4, C = 64))] //= #[kernel(cut(C), tile(R = 4, C = 64))]
pub fn hidden_cut(y: Out<f32, R>, x: In<f32, (R, C)>) {
    let (mut total, all) = (Tile::zero(), (C.tiles(),));
    let tiles = all.0.through(R.last()); //~ cut(..)
    for c in tiles {
        total = total + x.at(c).load().sum(c);
    }
    y.store(total);
}

#[kernel(tile(R = 4, C = 64))] //= #[kernel(cut(C), tile(R = 4, C = 64))]
pub fn hidden_start(y: Out<f32, R>, x: In<f32, (R, C)>) {
    let all = (C.tiles(),);
    let tiles = all.0.from(R.start()); //~ cut(..)
    y.store(tiles.fold(Tile::zero(), |total, c| total + x.at(c).load().sum(c)));
}

#[kernel(tile(R = 4, C = 64))] //= #[kernel(cut(C), tile(R = 4, C = 64))]
pub fn hidden_blocks(y: Out<f32, R>, x: In<f32, (R, C)>, table: In<i32, (I, J)>) {
    let all = (C.tiles(),);
    let tiles = all.0.in_blocks::<64>(table, R); //~ cut(..)
    y.store(tiles.fold(Tile::zero(), |total, c| total + x.at(c).load().sum(c)));
}

#[kernel(operands(x, w), tile(M = 64, K = 64, N = 64))] //= #[kernel(operands(y, x, w), tile(M = 64, K = 64, N = 64))]
pub fn hidden_total(z: Out<f32, (M, K)>, y: tile_dsl::Atomic<f32, (M, N)>, x: In<f16, (M, K)>, w: In<f16, (N, K)>) {
    for n in N.tiles() {
        let (total, w) = (y.at(n), w.at(n));
        total.add_product(x, w.t()); //~ did not see this product
    }
    z.store(x.load());
}
