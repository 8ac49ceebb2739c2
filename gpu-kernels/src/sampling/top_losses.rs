//! The likeliest few tokens in order, with their negative log-probabilities.

use super::cutoff::Single;
use super::{NO_TOKEN, higher};
use tile_dsl::{In, One, Out, Tile, kernel, rounds};

/// Lists the `count` of `tokens` with the highest `scores`, the lower of two equals first, and the loss that each would
/// have as the target. The scores are some of `logits`, of which `targets` have these `target_losses`. Past the last
/// finite score, the token is -1.
#[kernel(gpu(C <= 1024, Rank <= 32, warps = (1, 4)), cpu(C <= 1024, Rank <= 32))]
pub fn top_losses(
    losses: Out<f32, (B, Rank)>,
    top: Out<i32, (B, Rank)>,
    scores: In<f32, (B, C)>,
    tokens: In<i32, (B, C)>,
    logits: In<f32, (B, V)>,
    targets: In<i32, B>,
    target_losses: In<f32, B>,
    count: i32,
) {
    let mut left = scores.load().zip(tokens.load(), |score, token| (score, token));
    let mut listed = Tile::<One, Rank, _>::full(NO_TOKEN);
    for round in rounds(count.cast_unsigned()) {
        let best = left.reduce(C, NO_TOKEN, higher);
        let is_next = Rank.index().eq(round.cast_signed());
        listed = listed.zip3(best, is_next, |old, best, is_next| if is_next { best } else { old });
        left = left.zip(best, |one, best| if one.1 == best.1 { NO_TOKEN } else { one });
    }
    let target_logit: Single = logits.gather(targets.load());
    losses.store(target_logit - listed.map(|(score, _)| score) + target_losses.load());
    top.store(listed.map(|(score, token)| if score.is_finite() { token } else { -1 }));
}
