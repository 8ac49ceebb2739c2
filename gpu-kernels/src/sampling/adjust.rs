//! From logits to the scores that a token is drawn by.

use super::{GROUP_WIDTH, damaged_as_infinity};
use tile_dsl::{In, InOut, Out, kernel};

/// Turns logits in groups of [`GROUP_WIDTH`] into scores, and stores each group's highest. A logit that is not finite
/// becomes plus infinity, and the padding after `vocabulary` minus infinity.
///
/// A logit with a mark other than 0 is divided by it, or if negative, multiplied. Its offset is then added, and both
/// are cleared. Where `is_masked` is not 0, a token becomes minus infinity unless its bit of its group's mask is set.
#[kernel(gpu(Group = 16, Member <= 32), cpu(Group = 256, Member <= 32))]
pub fn adjust(
    scores: Out<f32, (B, Group, Member)>,
    peaks: Out<f32, (B, Group)>,
    logits: In<f32, (B, Group, Member)>,
    marks: Option<InOut<f32, (B, Group, Member)>>,
    offsets: Option<InOut<f32, (B, Group, Member)>>,
    masks: Option<In<i32, (B, Group)>>,
    is_masked: Option<In<i32, B>>,
    vocabulary: i32,
) {
    let is_token = (Group.index() * GROUP_WIDTH as i32 + Member.index()).lt(vocabulary);
    let mut score = logits.load().map(damaged_as_infinity).mask(is_token, f32::NEG_INFINITY);
    if let Some(marks) = marks {
        let penalty = marks.load();
        score = penalty.eq(0.0).select(score, score.lt(0.0).select(score * penalty, score / penalty));
        marks.store(penalty.map(|_| 0.0));
    }
    if let Some(offsets) = offsets {
        let offset = offsets.load();
        score = score + offset;
        offsets.store(offset.map(|_| 0.0));
    }
    if let Some((masks, is_masked)) = masks.zip(is_masked) {
        let is_allowed = ((masks.load() >> Member.index()) & 1).ne(0) | is_masked.load().eq(0);
        // A mask must not hide damage.
        score = score.mask(is_allowed | score.eq(f32::INFINITY), f32::NEG_INFINITY);
    }
    scores.store(score);
    peaks.store(score.max(Member));
}
