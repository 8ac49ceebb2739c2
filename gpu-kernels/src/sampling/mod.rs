//! The choice of a token, with no sort and no approximation.
//!
//! `likeliest` is the greedy one. Otherwise `adjust` turns logits into scores, and `draw` draws from scores of any
//! number. It passes over them dozens of times, so for a small top-k, `best_groups` and `take_groups` first cut them
//! down: with the vocabulary in groups, the `k` best tokens are all in the `k` groups with the highest peaks.
//!
//! For few rows, `rank_groups` finds those groups sooner, by comparing all pairs. `top_losses` sorts the best of them,
//! for log-probabilities. `penalise`, `rank`, `shortlist` and `sample` are for rows that all share their options.

pub mod adjust;
mod cutoff;
pub mod draw;
pub mod groups;
pub mod likeliest;
pub mod marks;
mod noise;
#[cfg(feature = "extra")]
pub mod penalise;
#[cfg(feature = "extra")]
pub mod sample;
#[cfg(feature = "extra")]
pub mod shortlist;
pub mod top_losses;

/// The tokens in a group, for [`penalise`](crate::penalise) and [`shortlist`](crate::shortlist).
pub const GROUP_WIDTH: usize = 32;

/// A score and a token that any other beats.
const NO_TOKEN: (f32, i32) = (f32::NEG_INFINITY, -1);

/// Of two tokens, that with the higher score, or else the lower.
#[inline(always)]
fn higher(a: (f32, i32), b: (f32, i32)) -> (f32, i32) {
    if (a.0 > b.0) | (a.0 == b.0) & (a.1 < b.1) { a } else { b }
}

/// A maximum ignores NaN and minus infinity, but cannot hide plus infinity.
#[inline(always)]
fn damaged_as_infinity(logit: f32) -> f32 {
    if logit.is_finite() { logit } else { f32::INFINITY }
}
