//! Functions of `f32` for use in [`Tile::map`](crate::Tile::map). `core` has none, and `std`'s do not vectorise.
//!
//! On the GPU each is one instruction, and may take subnormal numbers as zero.

use crate::target::math;
use core::f32::consts::LOG2_E;

/// `a * b + c`, rounded once. The GPU may fuse the plain expression too; the CPU never does.
#[inline(always)]
pub fn mul_add(a: f32, b: f32, c: f32) -> f32 {
    math::mul_add(a, b, c)
}

/// 2 to the power `x`, within 3 units in the last place.
#[inline(always)]
pub fn exp2(x: f32) -> f32 {
    math::exp2(x)
}

/// e to the power `x`, as `exp2(x * LOG2_E)`.
#[inline(always)]
pub fn exp(x: f32) -> f32 {
    exp2(x * LOG2_E)
}

/// `1 / x`, within 1 unit in the last place.
#[inline(always)]
pub fn recip(x: f32) -> f32 {
    math::recip(x)
}

/// `1 / sqrt(x)`, within 2 units in the last place.
#[inline(always)]
pub fn rsqrt(x: f32) -> f32 {
    math::rsqrt(x)
}

/// The hyperbolic tangent, within 2^-11: enough for a result that is rounded to 16 bits.
#[inline(always)]
pub fn tanh(x: f32) -> f32 {
    math::tanh(x)
}
