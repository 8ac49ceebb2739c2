#![no_std]
use tile_dsl::{In, Out, Tile, kernel};

const BLOCK: u32 = 128;

#[kernel(tile(Row = [4, 8], C = 48))] //= #[kernel(tile(Row = [4, 8], C = 64))]
pub fn sums(y: Out<f32, Row>, x: In<f32, (Row, C)>, blocks: In<i32, (R, W)>) {
    let mut total = Tile::zero();
    let tiles = C.tiles().in_blocks::<BLOCK>(blocks, Row); //~ must be a multiple of both axes' tile sizes
    for c in tiles {
        total = total + x.at(c).load().sum(c);
    }
    y.store(total);
}
