//! A draw from each row of scores, by options that all rows share.

use super::cutoff::{Scores, Single};
use super::draw::winner;
use super::noise::stream;
use tile_dsl::{In, InOut, Out, kernel};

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
    let (scores, next) = (Scores { view: scores, parts: Part, along: C }, position.load() + advance);
    let cuts = ((top_k > 0).then(|| Single::full(top_k)), (top_p < 1.0).then(|| Single::full(top_p)), None);
    let stream = seeds.load().zip(next, stream);
    picked.store(winner(scores, |part| tokens.at(part).load(), stream, Single::full(temperature), cuts));
    position.store(next);
}
