//! A kernel with no input: integer arithmetic on its axes' indices.

use tile_dsl::{Float, Out, kernel};

/// Fills `y` with numbers that are spread evenly within `radius` of zero. Each depends only on its place and the seed.
#[kernel(types(f16), tile(Row = 8, C = 256))]
pub fn uniform_noise<T: Float>(y: Out<T, (Row, C)>, seed: i32, radius: f32) {
    let bits = ((Row.index() + mixed(seed)).map(mixed) + C.index() * 0x3779_b9e1).map(mixed);
    y.store(bits.to_f32() * (radius / i32::MAX as f32));
}

/// MurmurHash3's last step, after which each bit depends on all that came in.
#[inline(always)]
fn mixed(bits: i32) -> i32 {
    let bits = bits.cast_unsigned();
    let bits = (bits ^ bits >> 16).wrapping_mul(0x85eb_ca6b);
    let bits = (bits ^ bits >> 13).wrapping_mul(0xc2b2_ae35);
    (bits ^ bits >> 16).cast_signed()
}
