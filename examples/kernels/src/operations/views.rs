//! Loads and stores, and the bounds of loops.

use tile_dsl::{In, InOut, Length, Origin, Out, Tile, kernel};

/// Rounds a tensor of rank 5.
#[kernel(tile(Row = 2, C = 192))]
pub fn convert(y: Out<f16, (A, B, H, Row, C)>, x: In<f32, (A, B, H, Row, C)>) {
    y.store(x.load());
}

/// `y += xᵀ`, in place.
#[kernel(tile(N = 48, M = 80, warps = (6, 1), occupancy = 2))]
pub fn add_transposed(y: InOut<f32, (N, M)>, x: In<f16, (M, N)>) {
    let sum = y.load() + x.load().t();
    y.store(sum);
}

/// Adds up the first `length` elements of each row.
#[kernel(tile(C = 80))]
pub fn ragged_sums(totals: Out<i32, B>, x: In<i32, (B, C)>, length: Length<C, B>) {
    let mut total = Tile::full(0);
    for c in C.tiles() {
        total = total + x.at(c).load().sum(c);
    }
    totals.store(total);
}

/// Numbers the first `length` elements of each row from `start`, and leaves the rest.
#[kernel(tile(C = 96))]
pub fn count_up(y: Out<i32, (B, C)>, start: Origin<C, B>, length: Length<C, B>) {
    y.store(C.index());
}
