//! A reduction down the rows, in a loop.

use tile_dsl::{In, Out, Tile, kernel};

/// Adds up each column of `x`.
#[kernel(tile(Row = 48, C = 96))]
pub fn column_sums(sums: Out<f32, C>, x: In<f32, (Row, C)>) {
    let mut total = Tile::zero();
    for rows in Row.tiles() {
        total = total + x.at(rows).load().sum(rows);
    }
    sums.store(total);
}
