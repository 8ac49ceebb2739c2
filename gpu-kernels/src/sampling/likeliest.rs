//! The greedy choice of a token.

use super::{NO_TOKEN, damaged_as_infinity, higher};
use tile_dsl::{In, One, Out, Tile, kernel, split};

/// Stores the first index of each row's maximum, or -1 if any of its logits is not finite.
#[kernel(gpu(V = 4096, warps = (1, 16), split = V), cpu(V = 4096))]
pub fn likeliest(picks: Out<i32, B>, logits: In<f32, (B, V)>) {
    let best = split(V.tiles(), B, higher, |tiles| {
        let mut best = Tile::<One, One, _>::full(NO_TOKEN);
        for v in tiles {
            let (peak, token) = logits.at(v).load().map(damaged_as_infinity).argmax(v);
            best = best.zip(peak.zip(token, |peak, token| (peak, token)), higher);
        }
        best
    });
    picks.store(best.map(|(peak, token)| if peak.is_finite() { token } else { -1 }));
}
