//! What every kind of attention computes from its scores, and the inputs that test it.

use crate::test_rig::{Bound, Number, dot, sum_error};
use rand::Rng;

use super::{rig::Rig, softmax};

pub const HEAD_SIZES: [usize; 13] = [0, 1, 8, 16, 17, 31, 32, 33, 63, 65, 80, 127, 128];

/// One query's result, from the keys and values that it sees.
///
/// The weights are rounded to `T` on their way into the second product, and may be summed before or after. A score
/// that is off by `e` moves its weight, and the total, by a factor of `exp(e)`.
pub fn attend<T: Number>(query: &[f64], seen: &[(&[f64], &[f64])], scale: f32) -> Vec<Bound> {
    let mut score_error: f64 = 0.0;
    let score = |&(key, _): &(&[f64], _)| {
        let (sum, magnitude) = dot(query, key);
        // Whole numbers of this size add up exactly, which leaves the roundings of the scaling.
        let is_whole = query.iter().chain(key).all(|x| x.fract() == 0.0) && magnitude * f32::UNIT < 1.0;
        let relative = if is_whole { 2.0 * f32::UNIT } else { sum_error(query.len()) };
        score_error = score_error.max(relative * magnitude * f64::from(scale));
        sum * f64::from(scale)
    };
    let weights = softmax::reference(&seen.iter().map(score).collect::<Vec<_>>());
    let relative = 2.0 * T::UNIT + (2.0 * score_error).exp_m1() + sum_error(seen.len());

    let mut sums = vec![Bound::exact(0.0); query.len()];
    for (weight, (_, values)) in weights.iter().zip(seen) {
        for (sum, value) in sums.iter_mut().zip(*values) {
            sum.value += weight.value * value;
            sum.error += (weight.value * relative + weight.error + T::FLOOR) * value.abs();
        }
    }
    sums.into_iter().map(Bound::rounded::<T>).collect()
}

/// How queries and keys are drawn.
#[derive(Clone, Copy, Debug)]
pub enum Scores {
    /// Spread widely enough that a few keys dominate, so that missing one shows.
    Random,
    /// Whole numbers within a few of -100,000.
    VeryNegative,
}

impl Scores {
    pub fn scale(self, head_size: usize) -> f32 {
        match self {
            Self::Random => 2.0 / (head_size.max(1) as f32).sqrt(),
            Self::VeryNegative => 1.0,
        }
    }

    pub fn queries(self, rig: &mut Rig, shape: &[usize]) -> Vec<f64> {
        self.draw(rig, shape, 400.0)
    }

    pub fn keys(self, rig: &mut Rig, shape: &[usize]) -> Vec<f64> {
        self.draw(rig, shape, -250.0)
    }

    fn draw(self, rig: &mut Rig, shape: &[usize], first: f64) -> Vec<f64> {
        let head_size = shape[shape.len() - 1];
        let whole =
            |place: usize| if place.is_multiple_of(head_size) { first } else { rig.random.random_range(-1..=1).into() };
        match self {
            Self::VeryNegative => (0..shape.iter().product()).map(whole).collect(),
            Self::Random => rig.normal(shape, 0.0, 1.0),
        }
    }
}

/// Fills a `(B, H, S, D)` cache with NaN beyond the length that `live` gives for each batch row.
pub fn poison(cache: &mut [f64], [_, heads, capacity, head_size]: [usize; 4], live: impl Fn(usize) -> usize) {
    for (head, rows) in cache.chunks_mut((capacity * head_size).max(1)).enumerate() {
        rows[live(head / heads).min(capacity) * head_size..].fill(f64::NAN);
    }
}
