//! A draw from a row of scores.

use super::cutoff::{Scores, Single};
use super::noise::{gumbel, stream};
use core::f32::consts::LOG2_E;
use tile_dsl::{In, InOut, Out, Tile, kernel};

/// The longest part of a row that [`sample`] takes.
#[cfg(not(target_arch = "nvptx64"))]
pub const SAMPLE_MAX: usize = 8192;

/// Draws one of `tokens` from the softmax of `scores / temperature`, or -1 if the highest score is not finite.
///
/// Only the `top_k` highest scores take part, or all if that is 0; and of those, only the fewest highest whose share of
/// their weight reaches `top_p`. A score that equals one that takes part does too. Scores must not be NaN, and
/// `temperature` must be a positive normal number.
///
/// It adds `advance` to `position`. The new position, the seed and the tokens decide the draw, not their order.
#[kernel(gpu(C <= 2048, warps = (1, 8)), gpu(C <= 8192, warps = (1, 16)), cpu(C <= [2048, 8192]))]
pub fn sample(
    picked: Out<i32, B>,
    scores: In<f32, (B, Part, C)>,
    tokens: In<i32, (B, Part, C)>,
    seeds: In<i32, B>,
    position: InOut<i32, B>,
    advance: i32,
    temperature: f32,
    top_k: i32,
    top_p: f32,
) {
    let (scores, seed, next) =
        (Scores { view: scores, parts: Part, along: C }, seeds.load(), position.load() + advance);
    let peak = scores.fold(f32::NEG_INFINITY, f32::max, |scores, _| scores);
    let sharpness = LOG2_E / temperature;
    let log_weight = |scores: Tile<Part, C>| (scores - peak) * sharpness;

    let mut floor = Single::full(f32::NEG_INFINITY);
    if top_k > 0 {
        floor = floor.zip(scores.cutoff(Tile::full(top_k as f32), |_| Tile::full(1.0)), f32::max);
    }
    if top_p < 1.0 {
        let total = scores.fold(0.0, |a, b| a + b, |scores, _| scores.ge(floor).select(log_weight(scores).exp2(), 0.0));
        // The peak weighs 1, and always takes part.
        let needed = total.map(|total| (total * top_p).max(0.5));
        floor = floor.zip(scores.cutoff(needed, |scores| log_weight(scores).exp2()), f32::max);
    }

    let stream = seed.zip(next, stream);
    let winner = scores.fold((f32::NEG_INFINITY, -1), higher, |scores, part| {
        let tokens = tokens.at(part).load();
        let noisy = log_weight(scores) + stream.zip(tokens, gumbel);
        scores.ge(floor).select(noisy, f32::NEG_INFINITY).zip(tokens, |noisy, token| (noisy, token))
    });
    picked.store(winner.zip(peak, |(_, token), peak| if peak.is_finite() { token } else { -1 }));
    position.store(next);
}

#[inline(always)]
fn higher(a: (f32, i32), b: (f32, i32)) -> (f32, i32) {
    if (a.0 > b.0) | (a.0 == b.0) & (a.1 < b.1) { a } else { b }
}
