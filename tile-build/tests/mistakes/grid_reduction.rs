#![no_std]
use tile_dsl::{Float, In, Out, kernel};

#[kernel(tile(Row = 4, C = [256, 1024]))] //= #[kernel(tile(Row = 4, C <= [256, 1024]))]
pub fn centre<T: Float>(y: Out<T, (Row, C)>, x: In<T, (Row, C)>) {
    let x = x.load();
    y.store(x - x.mean(C)); //~ axis `C` is spread over the grid, so a block cannot reduce along it
}
