//! Element types, as f64 references see them.

use tile_dsl::{Element, bf16, e4m3, f16};

/// An element type and its rounding.
pub trait Number: Element {
    /// The largest relative error of rounding to this type.
    const UNIT: f64;
    /// The largest absolute error near zero: half the smallest step, or what f32 arithmetic may flush.
    const FLOOR: f64;
    /// What surrounds an output. It is an unlikely result, and finite, so that even a stray NaN shows.
    const MARKER: f64;

    /// Rounds. In a type without NaN, that becomes the lowest number.
    fn from_f64(value: f64) -> Self;
    /// Converts exactly.
    fn to_f64(self) -> f64;
}

macro_rules! number {
    ($type:ty, $unit:expr, $floor:expr, $marker:expr, $nan:expr) => {
        impl Number for $type {
            const UNIT: f64 = $unit;
            const FLOOR: f64 = $floor;
            const MARKER: f64 = $marker;

            fn from_f64(value: f64) -> Self {
                if value.is_nan() { $nan } else { Self::narrow(value as _) }
            }

            fn to_f64(self) -> f64 {
                self.widen().into()
            }
        }
    };
}

const fn half_to_the(power: u32) -> f64 {
    1.0 / (1_u128 << power) as f64
}

number!(e4m3, half_to_the(4), half_to_the(10), -416.0, e4m3::NAN);
number!(f16, half_to_the(11), half_to_the(25), -7168.0, f16::NAN);
number!(bf16, half_to_the(8), half_to_the(126), -7168.0, bf16::NAN);
number!(f32, half_to_the(24), half_to_the(126), -7168.0, f32::NAN);
number!(i8, 0.0, 0.5, -113.0, i8::MIN);
number!(i32, 0.0, 0.0, -7168.0, i32::MIN);
