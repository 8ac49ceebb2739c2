//! A prefix scan, carried from tile to tile.

use tile_dsl::{In, One, Out, Tile, kernel};

/// `y[c] = x[0] + ... + x[c]` along each row.
#[kernel(gpu(Row = 1, C = 2048, warps = (1, 8)), cpu(Row = 4, C = 512))]
pub fn cumulative_sum(y: Out<f32, (Row, C)>, x: In<f32, (Row, C)>) {
    let mut carried = Tile::<Row, One>::zero();
    for c in C.tiles() {
        let (sums, total) = x.at(c).load().scan(c, 0.0, |a, b| a + b);
        y.at(c).store(carried + sums);
        carried = carried + total;
    }
}
