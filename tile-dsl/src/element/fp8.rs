//! The 8-bit float that tensor cores multiply.

use core::fmt;

/// FP8 with 4 bits of exponent and 3 of fraction. It reaches from 2⁻⁹ to 448, and has NaN but no infinity.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
#[allow(non_camel_case_types, reason = "as `f16` and `bf16`")]
pub struct e4m3(u8);

/// An `f32` of this size counts in `e4m3`'s subnormal steps.
const SUBNORMALS: f32 = (1 << 14) as f32;
/// What takes an `e4m3`'s exponent to an `f32`'s, at the place that it has in an `e4m3`.
const REBIAS: u32 = (127 - 7) << 3;
const SMALLEST_NORMAL: u8 = 8;
const SIGN: u8 = 0x80;

impl e4m3 {
    /// The largest value, 448.
    pub const MAX: Self = Self(0x7e);
    /// Not a number.
    pub const NAN: Self = Self(0x7f);

    /// The value that has these bits.
    pub const fn from_bits(bits: u8) -> Self {
        Self(bits)
    }

    /// This value's bits.
    pub const fn to_bits(self) -> u8 {
        self.0
    }

    /// Rounds to the nearest value, and ties to even. What lies beyond ±448 saturates, infinity too.
    #[inline(always)]
    pub const fn from_f32(value: f32) -> Self {
        if value.is_nan() {
            return Self::NAN;
        }
        let size = value.abs().min(Self::MAX.to_f32());
        let rounded = if size < Self(SMALLEST_NORMAL).to_f32() {
            (size + SUBNORMALS).to_bits()
        } else {
            ((size.to_bits() + 0x7_ffff + (size.to_bits() >> 20 & 1)) >> 20) - REBIAS
        };
        Self(rounded as u8 | (value.to_bits() >> 24) as u8 & SIGN)
    }

    /// Widens exactly.
    #[inline(always)]
    pub const fn to_f32(self) -> f32 {
        let size = match self.0 & !SIGN {
            0x7f => f32::NAN,
            bits @ ..SMALLEST_NORMAL => f32::from_bits(SUBNORMALS.to_bits() + bits as u32) - SUBNORMALS,
            bits => f32::from_bits((bits as u32 + REBIAS) << 20),
        };
        if self.0 & SIGN == 0 { size } else { -size }
    }
}

impl PartialEq for e4m3 {
    fn eq(&self, other: &Self) -> bool {
        self.to_f32() == other.to_f32()
    }
}

impl fmt::Debug for e4m3 {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_f32().fmt(formatter)
    }
}
