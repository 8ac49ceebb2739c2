//! Loops over only those blocks that a table names.

use tile_dsl::{In, Out, Tile, kernel, mma};

/// Adds up each row of `x` within `reach` of the diagonal, in those blocks of 96 by 96 that are present.
#[kernel(tile(Row = 24, C = 48))]
pub fn block_sums(sums: Out<i32, Row>, x: In<i32, (Row, C)>, blocks: In<i32, (R, W)>, reach: i32) {
    let mut total = Tile::full(0);
    for c in C.tiles().from(Row.start() - reach).through(Row.last() + reach).in_blocks::<96>(blocks, Row) {
        let is_near = (Row.index() - c.index()).map(i32::abs).le(reach);
        total = total + x.at(c).load().mask(is_near, 0).sum(c);
    }
    sums.store(total);
}

/// `y = x wᵀ`, from those blocks of 128 by 128 of `x` that are present.
#[kernel(tile(M = 64, N = 48, K = 64))]
pub fn block_product(y: Out<f32, (M, N)>, x: In<f16, (M, K)>, w: In<f16, (N, K)>, blocks: In<i32, (R, W)>) {
    let mut sum = Tile::zero();
    for k in K.tiles().in_blocks::<128>(blocks, M) {
        sum = mma(x.at(k), w.at(k).t(), sum);
    }
    y.store(sum);
}
