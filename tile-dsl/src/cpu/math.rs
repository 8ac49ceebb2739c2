//! Maths without calls or branches, so that loops over tiles vectorise.

use core::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

#[inline(always)]
pub(crate) fn mul_add(a: f32, b: f32, c: f32) -> f32 {
    a.mul_add(b, c)
}

#[inline(always)]
pub(crate) fn exp2(x: f32) -> f32 {
    // Adding 1.5 * 2^23 leaves the nearest integer in the low bits. The clamp's ends give 0 and infinity.
    const ROUNDER: f32 = 12_582_912.0;
    let x = x.clamp(-127.0, 129.0);
    let shifted = x + ROUNDER;
    let whole = shifted.to_bits().wrapping_sub(ROUNDER.to_bits()).cast_signed();

    // e^f by its Taylor series. With |f| at most ln(2) / 2, the first term left out is under 2^-27.
    let f = (x - (shifted - ROUNDER)) * LN_2;
    let tail = 1.0 / 24.0 + f * (1.0 / 120.0 + f * (1.0 / 720.0 + f * (1.0 / 5040.0)));
    let fraction = 1.0 + f * (1.0 + f * (0.5 + f * (1.0 / 6.0 + f * tail)));

    // 2^128 has no f32, so positive powers are applied in two steps.
    let power = |exponent: i32| f32::from_bits(exponent.wrapping_add(127).cast_unsigned() << 23);
    let spare = if whole > 0 { 2 } else { 0 };
    fraction * power(whole.wrapping_sub(spare)) * power(spare)
}

#[inline(always)]
pub(crate) fn log2(x: f32) -> f32 {
    // x = 2^exponent * m, with m between 1/√2 and √2.
    let (normal, lift) = if x < f32::MIN_POSITIVE { (x * 8_388_608.0, 23) } else { (x, 0) };
    let exponent = normal.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()).cast_signed() >> 23;
    let m = f32::from_bits(normal.to_bits().wrapping_sub((exponent << 23).cast_unsigned()));

    // ln(m) = 2 atanh(s). With |s| under 0.172, the first term left out is under 2^-30.
    let s = (m - 1.0) / (m + 1.0);
    let series = 1.0 + s * s * (1.0 / 3.0 + s * s * (1.0 / 5.0 + s * s * (1.0 / 7.0 + s * s * (1.0 / 9.0))));
    match x {
        0.0 => f32::NEG_INFINITY,
        0.0..=f32::MAX => (exponent - lift) as f32 + 2.0 * LOG2_E * s * series,
        f32::INFINITY => x,
        _ => f32::NAN,
    }
}

#[inline(always)]
pub(crate) fn floor(x: f32) -> f32 {
    x.floor()
}

#[inline(always)]
pub(crate) fn sqrt(x: f32) -> f32 {
    x.sqrt()
}

#[inline(always)]
pub(crate) fn recip(x: f32) -> f32 {
    1.0 / x
}

#[inline(always)]
pub(crate) fn rsqrt(x: f32) -> f32 {
    1.0 / x.sqrt()
}

#[inline(always)]
pub(crate) fn tanh(x: f32) -> f32 {
    1.0 - 2.0 / (exp2(x * (2.0 * LOG2_E)) + 1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp2_is_within_three_units_over_the_normal_range() {
        for step in -126_000..128_000 {
            let x = step as f32 / 1000.0;
            let error = f64::from(exp2(x)) / f64::from(x).exp2() - 1.0;
            assert!(error.abs() <= 1.5 * f64::from(f32::EPSILON), "2^{x} is off by {error}");
        }
    }

    #[test]
    fn exp2_saturates_and_keeps_nan() {
        let edges = [f32::NEG_INFINITY, -200.0, 0.0, 128.0, f32::INFINITY];
        assert_eq!(edges.map(exp2), [0.0, 0.0, 1.0, f32::INFINITY, f32::INFINITY]);
        assert!(exp2(f32::NAN).is_nan());
    }

    #[test]
    fn tanh_is_close_everywhere() {
        for x in (-2000..2000).map(|step| step as f32 / 100.0).chain([f32::MIN, f32::MAX]) {
            assert!((tanh(x) - x.tanh()).abs() < 1e-6, "tanh({x})");
        }
    }
}
