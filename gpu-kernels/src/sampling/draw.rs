//! A draw from each row of scores, by that row's own options.

use super::cutoff::{Scores, Single};
use super::noise::{gumbel, stream};
use super::{NO_TOKEN, higher};
use core::f32::consts::LOG2_E;
use tile_dsl::{In, Out, Parameter, Reducible, Span, Tile, kernel};

/// The longest part of a row that [`sample`](crate::sample) takes.
#[cfg(not(target_arch = "nvptx64"))]
pub const SAMPLE_MAX: usize = 8192;

/// Draws one of `tokens` from the softmax of `scores / temperature`, or -1 if the highest score is not finite. At a
/// temperature of 0, it takes the lowest token with the highest score. Any other must be a positive normal number.
///
/// Only the `top_k` highest scores take part, or all if that is 0; and of those, only the fewest highest whose share of
/// their weight reaches `top_p`; and of those, only the ones with at least `min_p` of the highest's weight. A score
/// that equals one that takes part does too. Scores must not be NaN.
///
/// The position, the seed and the tokens decide the draw, not their order.
#[kernel(
    gpu(C <= 128, warps = (1, 1)),
    gpu(C <= 2048, warps = (1, 8), occupancy = 2),
    gpu(C <= 8192, warps = (1, 16)),
    cpu(C <= [2048, 8192]),
)]
pub fn draw(
    picks: Out<i32, B>,
    scores: In<f32, (B, Part, C)>,
    tokens: In<i32, (B, Part, C)>,
    seeds: In<i32, B>,
    positions: In<i32, B>,
    temperature: In<f32, B>,
    top_k: Option<In<i32, B>>,
    top_p: Option<In<f32, B>>,
    min_p: Option<In<f32, B>>,
) {
    let (scores, stream) = (Scores { view: scores, parts: Part, along: C }, seeds.load().zip(positions.load(), stream));
    let cuts = (top_k.map(|top_k| top_k.load()), top_p.map(|top_p| top_p.load()), min_p.map(|min_p| min_p.load()));
    picks.store(winner(scores, |part| tokens.at(part).load(), stream, temperature.load(), cuts));
}

/// What [`draw`] stores for one row. A cut that is `None` costs no passes over the scores.
#[inline(always)]
pub fn winner<P: Parameter<Element = f32, Access = In>, Part: Reducible, C: Reducible>(
    scores: Scores<'_, P, Part, C>,
    tokens: impl Fn(Span<Part>) -> Tile<Part, C, i32>,
    stream: Single<u64>,
    temperature: Single,
    (top_k, top_p, min_p): (Option<Single<i32>>, Option<Single>, Option<Single>),
) -> Single<i32> {
    let peak = scores.fold(f32::NEG_INFINITY, f32::max, |scores, _| scores);
    let is_random = temperature.gt(0.0);
    let sharpness = is_random.select(LOG2_E / temperature, 1.0);
    let log_weight = |scores: Tile<Part, C>| (scores - peak) * sharpness;

    let mut floor = Single::full(f32::NEG_INFINITY);
    if let Some(top_k) = top_k {
        let cutoff = scores.cutoff(top_k.to_f32(), |_| Tile::full(1.0));
        floor = top_k.gt(0).select(floor.zip(cutoff, f32::max), floor);
    }
    if let Some(top_p) = top_p {
        let total = scores.fold(0.0, |a, b| a + b, |scores, _| scores.ge(floor).select(log_weight(scores).exp2(), 0.0));
        // The peak weighs 1, and always takes part.
        let needed = (total * top_p).map(|needed| needed.max(0.5));
        let cutoff = scores.cutoff(needed, |scores| log_weight(scores).exp2());
        floor = top_p.lt(1.0).select(floor.zip(cutoff, f32::max), floor);
    }
    if let Some(min_p) = min_p {
        // However the logarithm is rounded, the peak takes part.
        floor = floor.zip(peak + (min_p.ln() * temperature).map(|gap| gap.min(0.0)), f32::max);
    }

    let best = scores.fold(NO_TOKEN, higher, |scores, part| {
        let tokens = tokens(part);
        let noisy = log_weight(scores) + is_random.select(stream.zip(tokens, gumbel), 0.0);
        scores.ge(floor).select(noisy, f32::NEG_INFINITY).zip(tokens, |noisy, token| (noisy, token))
    });
    best.zip(peak, |(_, token), peak| if peak.is_finite() { token } else { -1 })
}
