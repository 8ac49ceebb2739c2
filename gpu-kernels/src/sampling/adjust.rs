//! From logits to the scores that a token is drawn by.

use super::{GROUP_WIDTH, damaged_as_infinity};
use tile_dsl::{In, InOut, Length, Out, Pages, Scatter, kernel};

/// Puts each sequence's penalty in its row of `marks`, at each of its first `length` tokens in the pages of `history`.
#[kernel(gpu(S = 2048, warps = (1, 16)), cpu(S = 256))]
pub fn mark_seen(
    marks: Scatter<f32, (B, V)>,
    penalties: In<f32, B>,
    history: In<i32, S>,
    cache: Pages<S, B, 64>,
    length: Length<S, B>,
) {
    let penalty = penalties.load();
    for s in S.tiles() {
        marks.store_at(history.at(s).load(), penalty, s);
    }
}

/// Turns logits in groups of [`GROUP_WIDTH`] into scores, and stores each group's highest. A logit that is not finite
/// becomes plus infinity, and the padding after `vocabulary` minus infinity.
///
/// A logit with a mark other than 0 is divided by it, or if negative, multiplied. The marks are then cleared.
#[kernel(gpu(Group = 16, Member <= 32), cpu(Group = 256, Member <= 32))]
pub fn adjust(
    scores: Out<f32, (B, Group, Member)>,
    peaks: Out<f32, (B, Group)>,
    logits: In<f32, (B, Group, Member)>,
    marks: Option<InOut<f32, (B, Group, Member)>>,
    vocabulary: i32,
) {
    let is_token = (Group.index() * GROUP_WIDTH as i32 + Member.index()).lt(vocabulary);
    let mut score = logits.load().map(damaged_as_infinity).mask(is_token, f32::NEG_INFINITY);
    if let Some(marks) = marks {
        let penalty = marks.load();
        score = penalty.eq(0.0).select(score, score.lt(0.0).select(score * penalty, score / penalty));
        marks.store(penalty.map(|_| 0.0));
    }
    scores.store(score);
    peaks.store(score.max(Member));
}
