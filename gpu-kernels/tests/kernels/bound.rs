//! Exact values, with how far rounding may move a kernel's result from them.
//!
//! Kernels compute in f32 and round once to the output's type. A reference gives the f64 value and a bound on the
//! first error; [`Bound::rounded`] adds the second.

use half::{bf16, f16};
use tile_dsl::Element;

/// An element type and its rounding.
pub trait Number: Element {
    /// The largest relative error of rounding to this type.
    const UNIT: f64;
    /// The largest absolute error near zero: f16's subnormal step, or what f32 arithmetic may flush.
    const FLOOR: f64;

    /// Rounds. NaN becomes `i32::MIN`, which is as unlikely a result.
    fn from_f64(value: f64) -> Self;
    fn to_f64(self) -> f64;
}

macro_rules! number {
    ($type:ty, $unit:expr, $floor:expr, $from:expr) => {
        impl Number for $type {
            const UNIT: f64 = $unit;
            const FLOOR: f64 = $floor;

            fn from_f64(value: f64) -> Self {
                $from(value)
            }

            fn to_f64(self) -> f64 {
                self.into()
            }
        }
    };
}

const fn half_to_the(power: u32) -> f64 {
    1.0 / (1_u128 << power) as f64
}

number!(f16, half_to_the(11), half_to_the(25), |value| f16::from_f32(value as f32));
number!(bf16, half_to_the(8), half_to_the(126), |value| bf16::from_f32(value as f32));
number!(f32, half_to_the(24), half_to_the(126), |value| value as f32);
number!(i32, 0.0, 0.0, |value: f64| if value.is_nan() { i32::MIN } else { value as i32 });

/// The error of an f32 sum of `count` terms, relative to the sum of their magnitudes.
///
/// Roundings add up like a random walk. Each counts double, because tensor cores truncate, and eight more cover the
/// steps around the sum.
pub fn sum_error(count: usize) -> f64 {
    2.0 * f32::UNIT * ((count as f64).sqrt() + 8.0)
}

/// The dot product of two rows, and the sum of its terms' magnitudes.
pub fn dot(a: &[f64], b: &[f64]) -> (f64, f64) {
    a.iter().zip(b).fold((0.0, 0.0), |(sum, magnitude), (a, b)| (sum + a * b, magnitude + (a * b).abs()))
}

/// Anything within `error` of `value`.
#[derive(Clone, Copy)]
pub struct Bound {
    pub value: f64,
    pub error: f64,
}

impl Bound {
    pub fn exact(value: f64) -> Self {
        Self { value, error: 0.0 }
    }

    /// The bound after rounding to `T`.
    pub fn rounded<T: Number>(self) -> Self {
        Self { error: self.error + T::UNIT * (self.value.abs() + self.error) + T::FLOOR, ..self }
    }

    pub fn admits(self, got: f64) -> bool {
        if self.value.is_nan() { got.is_nan() } else { (got - self.value).abs() <= self.error }
    }
}
