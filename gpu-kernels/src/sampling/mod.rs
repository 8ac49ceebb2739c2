//! The random choice of a token, with no sort and no approximation.
//!
//! `penalise` turns logits into scores, and `sample` draws from scores of any number. It passes over them dozens of
//! times, so for a small top-k, `rank` and `shortlist` first cut them down: with the vocabulary in groups, the `k`
//! best tokens are all in the `k` groups with the highest peaks.

mod cutoff;
mod noise;
pub mod penalise;
pub mod sample;
pub mod shortlist;

/// The tokens in a group, for [`penalise`](crate::penalise) and [`shortlist`](crate::shortlist).
pub const GROUP_WIDTH: usize = 32;
