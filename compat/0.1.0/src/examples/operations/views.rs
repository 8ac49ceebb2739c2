//! Loads and stores, and the bounds of loops.

use tile_dsl::{Float, In, InOut, Length, Origin, Out, Tile, kernel};

/// Rounds a tensor of rank 5.
#[kernel(
    types((f16, f32), (f32, i8), (f32, e4m3), (i8, f32), (e4m3, f32), (i8, bf16), (e4m3, i8)),
    tile(Row = 2, C = 192)
)]
pub fn convert<Y: Float, X: Float>(y: Out<Y, (A, B, H, Row, C)>, x: In<X, (A, B, H, Row, C)>) {
    y.store(x.load());
}

/// `y += x`.
#[kernel(types(i8, e4m3), tile(Row = 3, C = 80))]
pub fn add_to<T: Float>(y: Out<T, (Row, C)>, x: In<T, (Row, C)>) {
    y.accumulate(x.load());
}

/// `y += xᵀ`, in place.
#[kernel(types(f16, i8, e4m3), tile(N = 48, M = 80, warps = (6, 1), occupancy = 2))]
pub fn add_transposed<X: Float>(y: InOut<f32, (N, M)>, x: In<X, (M, N)>) {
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
