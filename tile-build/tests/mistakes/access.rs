#![no_std]
use tile_dsl::{Atomic, Float, In, Out, kernel};

#[kernel(tile(Row = [4, 8], C = 256))]
pub fn store_to_input<T: Float>(y: Out<T, (Row, C)>, x: In<T, (Row, C)>) { //= pub fn store_to_input<T: Float>(y: Out<T, (Row, C)>, x: tile_dsl::InOut<T, (Row, C)>) {
    y.store(x.load());
    x.store(x.load()); //~ an input cannot be written
}

#[kernel(tile(Row = [4, 8], C = 256))]
pub fn load_from_output<T: Float>(y: Out<T, (Row, C)>) { //= pub fn load_from_output<T: Float>(y: tile_dsl::InOut<T, (Row, C)>) {
    let old = y.load(); //~ an `Out` parameter cannot be read
    y.store(old);
}

#[kernel(tile(Row = [4, 8], C = 256))]
pub fn more_than_adding(total: Atomic<f32, (Row, C)>, x: In<f32, (Row, C)>) { //= pub fn more_than_adding(total: tile_dsl::InOut<f32, (Row, C)>, x: In<f32, (Row, C)>) {
    let old = total.load(); //~ an `Atomic` parameter cannot be read
    total.store(old + x.load()); //~ an `Atomic` parameter can only be added to
}
