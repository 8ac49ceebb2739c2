//! From logits to the scores that a token is drawn by.

use super::GROUP_WIDTH;
use crate::argmax::nan_as_infinity;
use tile_dsl::{In, InOut, Out, kernel};

/// Applies the repetition penalty to logits in groups of [`GROUP_WIDTH`](crate::GROUP_WIDTH), and stores each group's
/// highest score. NaN becomes plus infinity.
///
/// `seen` is not 0 for the tokens so far, and `latest` is first added to it. Their logits are divided by `penalty`, or
/// if negative, multiplied.
#[kernel(gpu(Group = 16, Member <= 32), cpu(Group = 256, Member <= 32))]
pub fn penalise(
    scores: Out<f32, (B, Group, Member)>,
    peaks: Out<f32, (B, Group)>,
    logits: In<f32, (B, Group, Member)>,
    seen: Option<InOut<i32, (B, Group, Member)>>,
    latest: In<i32, B>,
    penalty: f32,
) {
    let mut score = logits.load().map(nan_as_infinity);
    if let Some(seen) = seen {
        let tokens = Group.index() * GROUP_WIDTH as i32 + Member.index();
        let marks = tokens.eq(latest.load()).select(1, seen.load());
        score = marks.eq(0).select(score, score.lt(0.0).select(score * penalty, score / penalty));
        seen.store(marks);
    }
    scores.store(score);
    peaks.store(score.max(Member));
}
