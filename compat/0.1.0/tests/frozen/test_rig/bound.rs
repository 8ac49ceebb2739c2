//! Exact values, with how far rounding may move a kernel's result from them.
//!
//! Kernels compute in f32 and round once to the output's type. A reference gives the f64 value and a bound on the
//! first error; [`Bound::rounded`] adds the second.

use std::borrow::Borrow;

use tile_dsl::Element;

use super::Number;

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

/// A row of bounds that admit only these values.
pub fn exactly(values: impl IntoIterator<Item: Borrow<f64>>) -> Vec<Bound> {
    values.into_iter().map(|value| Bound::exact(*value.borrow())).collect()
}

/// Anything within `error` of `value`.
#[derive(Clone, Copy)]
pub struct Bound {
    /// If this is infinite or NaN, nothing else will do.
    pub value: f64,
    /// An absolute error.
    pub error: f64,
}

impl Bound {
    /// Only `value`.
    pub fn exact(value: f64) -> Self {
        Self { value, error: 0.0 }
    }

    /// The bound after rounding to `T`.
    pub fn rounded<T: Number>(self) -> Self {
        Self { error: self.error + T::UNIT * (self.value.abs() + self.error) + T::FLOOR, ..self }
    }

    /// The bound of a value that a kernel must round to `T`. It is exact, unless the error could tip the rounding.
    pub fn held_as<T: Element<Value = f32>>(self) -> Self {
        let round = |value: f64| f64::from(T::narrow(value as f32).widen());
        let (value, [low, high]) = (round(self.value), [-self.error, self.error].map(|off| round(self.value + off)));
        Self { value, error: (value - low).max(high - value) }
    }

    /// Whether `got` is within the bound.
    pub fn admits(self, got: f64) -> bool {
        let is_close = self.value.is_finite() && (got - self.value).abs() <= self.error;
        is_close || got == self.value || got.is_nan() && self.value.is_nan()
    }
}
