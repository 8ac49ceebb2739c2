#![no_std]
use tile_dsl::{InOut as In, Out, kernel}; //= use tile_dsl::{In, Out, kernel};

#[kernel(tile(R = 1, C = 64))]
pub fn writes_its_input(
    y: Out<f32, (R, C)>,
    x: In<f32, C>, //~ this is spelt like
) {
    y.store(x.load().broadcast());
}
