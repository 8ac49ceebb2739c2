//! Rounds a matrix to 8 bits, symmetrically, with a scale for each row.

use rayon::prelude::*;
use tile_dsl::{Float, e4m3};

/// A type that matrices are quantised to.
pub(crate) trait Quantised: Float {
    /// What the weight of the largest magnitude in a row becomes.
    const PEAK: f32;
}

impl Quantised for i8 {
    const PEAK: f32 = 127.0;
}

impl Quantised for e4m3 {
    const PEAK: f32 = 448.0;
}

/// The matrix with rows of `inputs` in `Q`, and what to multiply each of its rows by to get `values` back.
///
/// A row with a weight that is not finite gets such a scale, so the damage reaches the logits though `i8` has no NaN.
pub(crate) fn quantise<Q: Quantised>(values: &[f32], inputs: usize) -> (Vec<Q>, Vec<f32>) {
    let mut weights = vec![Q::default(); values.len()];
    let rows = weights.par_chunks_mut(inputs).zip(values.par_chunks(inputs));
    let scales = rows.map(|(weights, values)| quantise_row(weights, values)).collect();
    (weights, scales)
}

fn quantise_row<Q: Quantised>(weights: &mut [Q], values: &[f32]) -> f32 {
    // Magnitudes order as their bits do, with NaN on top, where `f32::max` would skip it.
    let peak = f32::from_bits(values.iter().map(|value| value.abs().to_bits()).fold(0, u32::max));
    // This keeps NaN too, and saves a row of zeros from a division by zero.
    let scale = (peak / Q::PEAK).clamp(f32::MIN_POSITIVE, f32::INFINITY);
    for (weight, value) in weights.iter_mut().zip(values) {
        *weight = Q::narrow(value / scale);
    }
    scale
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_row_fills_the_range() {
        let (weights, scales) = quantise::<i8>(&[-254.0, 3.0, 5.0, 0.5, 63.5, -0.2], 3);
        assert_eq!((weights, scales), (vec![-127, 2, 2, 1, 127, 0], vec![2.0, 0.5]));
        let (weights, scales) = quantise::<e4m3>(&[-896.0, 3.0, 35.0], 3);
        assert_eq!((weights.into_iter().map(e4m3::to_f32).collect(), scales), (vec![-448.0, 1.5, 18.0], vec![2.0]));
    }

    #[test]
    fn only_a_damaged_row_is_not_finite() {
        fn check<Q: Quantised>() {
            for value in [0.0, 1e-44, f32::MAX / 2.0, f32::NAN, -f32::NAN, f32::NEG_INFINITY] {
                let (weights, scales) = quantise::<Q>(&[0.0, value], 2);
                let restored = [0, 1].map(|index| weights[index].widen() * scales[0]);
                assert_eq!(restored.map(f32::is_finite), [value.is_finite(); 2], "{value} as {}", Q::TYPE);
            }
        }
        check::<i8>();
        check::<e4m3>();
    }
}
