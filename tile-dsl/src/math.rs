//! Functions of `f32` for use in [`Tile::map`](crate::Tile::map). `core` has none, and `std`'s do not vectorise.
//!
//! On the GPU most are one instruction, and may take subnormal numbers as zero.

use crate::target::math;
use core::f32::consts::{FRAC_1_PI, FRAC_2_SQRT_PI, LN_2, LOG2_E, PI};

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

/// The logarithm to base 2, within 2^-21, or that share of a result beyond ±1.
#[inline(always)]
pub fn log2(x: f32) -> f32 {
    math::log2(x)
}

/// The natural logarithm, as `log2(x) * LN_2`.
#[inline(always)]
pub fn ln(x: f32) -> f32 {
    log2(x) * LN_2
}

/// The largest whole number that is at most `x`.
#[inline(always)]
pub fn floor(x: f32) -> f32 {
    math::floor(x)
}

/// The square root, within 2 units in the last place.
#[inline(always)]
pub fn sqrt(x: f32) -> f32 {
    math::sqrt(x)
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

/// The sine, within 2^-21 for angles up to 10^6 radians.
#[inline(always)]
pub fn sin(x: f32) -> f32 {
    shifted_sin(x, 0.0)
}

/// The cosine, within 2^-21 for angles up to 10^6 radians.
#[inline(always)]
pub fn cos(x: f32) -> f32 {
    shifted_sin(x, 0.5)
}

/// The error function, within 10^-6.
#[inline(always)]
pub fn erf(x: f32) -> f32 {
    // Abramowitz and Stegun's 7.1.26 cancels near 0, where the Taylor series takes over.
    let t = recip(mul_add(0.327_591_1, x.abs(), 1.0));
    let tail = t * polynomial(t, [0.254_829_6, -0.284_496_72, 1.421_413_8, -1.453_152_1, 1.061_405_4]);
    let near = FRAC_2_SQRT_PI * x * polynomial(x * x, [1.0, -1.0 / 3.0, 1.0 / 10.0, -1.0 / 42.0, 1.0 / 216.0]);
    if x.abs() < 0.375 { near } else { (1.0 - tail * exp(-x * x)).copysign(x) }
}

/// `sin(x + shift * π)`. The GPU's own instruction loses the angle after a few turns.
#[inline(always)]
fn shifted_sin(x: f32, shift: f32) -> f32 {
    /// Adding 1.5 * 2^23 leaves the nearest integer in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    /// π less its nearest `f32`.
    const PI_REST: f32 = -8.742_278e-8;
    const TAYLOR: [f32; 6] =
        [-1.0 / 6.0, 1.0 / 120.0, -1.0 / 5040.0, 1.0 / 362_880.0, -1.0 / 39_916_800.0, 1.0 / 6_227_020_800.0];
    let rounded = mul_add(x, FRAC_1_PI, shift) + ROUNDER;
    let half_turns = (rounded - ROUNDER) - shift;
    let angle = mul_add(half_turns, -PI_REST, mul_add(half_turns, -PI, x));
    let sine = mul_add(angle * angle * angle, polynomial(angle * angle, TAYLOR), angle);
    f32::from_bits(sine.to_bits() ^ (rounded.to_bits() << 31))
}

/// The constant term comes first.
#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    coefficients[..N - 1].iter().rfold(coefficients[N - 1], |sum, &coefficient| mul_add(sum, x, coefficient))
}
