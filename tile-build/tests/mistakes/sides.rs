#![no_std]
use tile_dsl::{In, Out, Tile, kernel, matmul};

#[kernel(tile(M = 64, N = 64, K <= 64))]
pub fn loads_a_right_side(y: Out<f32, (M, N)>, x: In<f16, (M, K)>, w: In<f16, (N, K)>) {
    let sums = w.load().sum(K); //~ axes `N` and `K` both lie along the columns //= let sums = w.reduce_rows(|row| row.sum(K));
    y.store(matmul(x, w.t()) + sums.t());
}

#[kernel(tile(R = 4, C = 64))]
pub fn pairs_of_rows(y: Out<f32, (R, C)>, x: In<f32, (C, R)>) { //= pub fn pairs_of_rows(x: In<f32, (C, R)>, y: Out<f32, (R, C)>) {
    y.store(x.load().swap_pairs().t()); //~ `R` lies along the rows in this kernel
}

#[kernel(tile(M = 64, N = 64, K = 64))]
pub fn scans_rows(y: Out<f32, (M, N)>, x: In<f16, (M, K)>, w: In<f16, (N, K)>, z: In<f32, (J, N)>) {
    let mut sum = matmul(x, w.t());
    for j in J.tiles() {
        let (_, total) = z.at(j).load().scan(j, 0.0, |a, b| a + b); //~ scans only columns //= let total = z.at(j).load().sum(j);
        sum = sum + total;
    }
    y.store(sum);
}

#[kernel(tile(R = 4, C = 64))]
pub fn shifts_a_lacking_axis(y: Out<f32, (R, C)>, x: In<f32, C>) {
    y.store(Tile::<R, C>::zero() + x.shift(R, 1).load()); //~ cannot move along `R` //= y.store(x.shift(C, 1).load().broadcast());
}
