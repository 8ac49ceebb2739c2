#![no_std]
use tile_dsl::{In, Out, Tile, kernel, matmul, split};

#[kernel(tile(R = 4, C = 63))] //= #[kernel(tile(R = 4, C = 64))]
pub fn odd_pairs(y: Out<f32, (R, C)>, x: In<f32, (R, C)>) {
    y.store(x.load().swap_pairs()); //~ give `C` one
}

#[kernel(group(Q, G), tile(R = 4, Q = 64))]
pub fn masks_groups(y: Out<f32, (R, Q, G)>, x: In<f32, (R, Q, G)>) {
    y.store(x.load().mask(Q.up_to(R), 0.0)); //~ compare its `index()` //= y.store(x.load().mask(Q.index().le(R.index()), 0.0));
}

#[kernel(group(Q, G), tile(R = 4, Q = 64))] //= #[kernel(tile(Q = 4, G = 64))]
pub fn shifts_groups(y: Out<f32, (R, Q, G)>, x: In<f32, (R, Q, G)>) {
    y.store(x.shift(Q, 1).load()); //~ drop the `group` clause
}

#[kernel(sm_80(M = 64, N = 64, K = 64, warps = (2, 2)))] //= #[kernel(sm_80(M = 64, N = 64, K = 64, warps = (2, 1)))]
pub fn scans_over_warps(y: Out<f32, (M, N)>, x: In<f16, (M, K)>, w: In<f16, (N, K)>) {
    for n in N.tiles() {
        y.at(n).store(matmul(x, w.at(n).t()).scan(n, 0.0, |a, b| a + b).0); //~ needs `warps = (rows, 1)`
    }
}

#[kernel(gpu(R = 4, C = 1024, split = C))] //= #[kernel(gpu(R = 4, C = 1024))]
pub fn splits_too_much(y: Out<f32, R>, x: In<f32, (R, C)>, z: In<f32, (R, C)>) {
    let Some(c) = C.tiles().next() else { return };
    let sums = split(C.tiles(), (R, c), |a, b| a + b, |tiles| tiles.fold(Tile::zero(), |sum, c| sum + x.at(c).load())); //~ drop `split = C`
    y.store((sums + z.at(c).load()).sum(c));
}

#[kernel(group(Q, G), tile(Q = 8, C = 64))] //= #[kernel(tile(Q = 8, C = 64))]
pub fn blocks_of_groups(y: Out<f32, (Q, G)>, x: In<f32, (Q, G, C)>, table: In<i32, (I, J)>) { //= pub fn blocks_of_groups(y: Out<f32, Q>, x: In<f32, (Q, C)>, table: In<i32, (I, J)>) {
    let tiles = C.tiles().in_blocks::<64>(table, Q); //~ drop `group` or `balance`
    y.store(tiles.fold(Tile::zero(), |total, c| total + x.at(c).load().sum(c)));
}
