//! Finds the codes and the numbers that come nearest to a row's values.

use tile_dsl::launch::{Format, Offset};
use tile_dsl::{Coding, Float, e4m3};

/// How often a group's numbers are fitted to its codes, by least squares, and the codes then chosen again.
const REFITS: usize = 2;
/// Sums of this size have no bits for a fraction.
const INTEGERS: f32 = (1 << 23) as f32;
/// Sums are kept in so many parts, so that they are vectorised.
const LANES: usize = 8;

/// A group with a value that is not finite gets such a scale.
pub(super) fn row<T: Float>(format: Format, values: &[f32]) -> (Vec<u8>, Vec<f32>) {
    let (mut codes, mut numbers) = (vec![0; values.len()], Vec::new());
    for (values, codes) in values.chunks(format.group()).zip(codes.chunks_mut(format.group())) {
        let [scale, other] = group::<T>(format.coding, values, codes);
        let scale = if values.iter().fold(true, |all, value| all & value.is_finite()) { scale } else { f32::NAN };
        numbers.extend(&[scale, other][..format.coding.numbers()]);
    }
    (codes, numbers)
}

fn group<T: Float>(coding: Coding, values: &[f32], codes: &mut [u8]) -> [f32; 2] {
    let (stored, top) = (|number| T::narrow(number).widen(), ((1 << coding.bits()) - 1) as f32);
    let (least, most) = values.iter().fold((values[0], values[0]), |(a, b), &it| (a.min(it), b.max(it)));
    let peak = if -least > most { least } else { most };
    if coding == Coding::Fp8 {
        let scale = stored(peak.abs() / e4m3::MAX.to_f32());
        codes.iter_mut().zip(values).for_each(|(code, value)| *code = e4m3::from_f32(value * inverse(scale)).to_bits());
        return [scale, 0.0];
    }
    // Each code stands for `scale * (code - zero) + minimum`.
    let (mut scale, zero, mut minimum) = match coding.offset() {
        Offset::Fixed(zero) => (-peak / zero as f32, zero as f32, 0.0),
        Offset::Minimum => ((most - least) / top, 0.0, least),
        Offset::Zero => {
            let scale = (most.max(0.0) - least.min(0.0)) / top;
            (scale, (-least.min(0.0) * inverse(scale)).round(), 0.0)
        }
    };
    for turn in 0..=REFITS {
        (scale, minimum) = (stored(scale), stored(minimum));
        for (code, value) in codes.iter_mut().zip(values) {
            *code = (((value - minimum) * inverse(scale) + zero).clamp(0.0, top) + INTEGERS).to_bits() as u8;
        }
        if turn < REFITS {
            (scale, minimum) = fit(codes, zero, values, coding.offset() == Offset::Minimum).unwrap_or((scale, minimum));
        }
    }
    [scale, if coding.offset() == Offset::Zero { zero } else { minimum }]
}

fn inverse(scale: f32) -> f32 {
    if scale == 0.0 { 0.0 } else { scale.recip() }
}

/// The slope and the intercept of the line from codes to values, unless the codes leave them open.
fn fit(codes: &[u8], zero: f32, values: &[f32], has_intercept: bool) -> Option<(f32, f32)> {
    let mut sums = [[0.0f32; LANES]; 4];
    for (codes, values) in codes.chunks(LANES).zip(values.chunks(LANES)) {
        for (lane, (&code, &value)) in codes.iter().zip(values).enumerate() {
            let code = f32::from(code) - zero;
            for (sums, term) in sums.iter_mut().zip([code, value, code * code, code * value]) {
                sums[lane] += term;
            }
        }
    }
    let [code, value, square, product] = sums.map(|sums| sums.iter().sum::<f32>() / codes.len() as f32);
    let (code, value) = if has_intercept { (code, value) } else { (0.0, 0.0) };
    let slope = (square - code * code > 1e-3).then(|| (product - code * value) / (square - code * code))?;
    Some((slope, value - slope * code))
}
