#![no_std]
use core::cell::Cell;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use tile_dsl::{In, One, Out, Tile, kernel};

#[kernel(tile(R = 4, C <= 1024, warps = (1, 4)))]
pub fn through_an_element(y: Out<f32, (R, C)>, x: In<f32, (R, C)>) {
    let (x, cell) = (x.load(), Cell::new(0.0));
    let cells = Tile::<One, One, _>::full(&cell); //~ would let a tile become a Rust number //= let cells = Tile::<One, One>::zero();
    let _ = x.zip(cells, |value, cell| cell.set(value)); //= let _ = x.zip(cells, |value, other| value + other);
    y.store(if cell.get() > 0.0 { x - x.sum(C) } else { x });
}

#[kernel(tile(R = 4, C <= 1024, warps = (1, 4)))]
pub fn through_a_capture(y: Out<f32, (R, C)>, x: In<f32, (R, C)>) {
    let (x, bits) = (x.load(), AtomicU32::new(0));
    let _ = x.map(|value| bits.store(value.to_bits(), Relaxed)); //~ would let a tile become a Rust number //= let _ = x.map(f32::to_bits);
    y.store(if bits.load(Relaxed) > 0 { x - x.sum(C) } else { x });
}
