//! The greedy choice of a token.

use tile_dsl::{In, InOut, Out, Tile, kernel};

/// Stores the first index of each row's maximum, or -1 if that is not finite or the row has a NaN.
/// It also adds `advance` to `position`, so that a decode step needs no launch for that.
#[kernel(gpu(V = 28672, warps = (1, 32)), sm_80(V = 16384, warps = (1, 32)), cpu(V = 4096))]
pub fn argmax(best: Out<i32, B>, scores: In<f32, (B, V)>, position: Option<InOut<i32, B>>, advance: i32) {
    let mut top = Tile::full(NONE);
    for v in V.tiles() {
        let (peak, index) = scores.at(v).load().map(nan_as_infinity).argmax(v);
        top = peak.zip(index, |peak, index| (peak, index)).zip(top, |new, top| if new.0 > top.0 { new } else { top });
    }
    best.store(top.map(|(peak, index)| if peak.is_finite() { index } else { -1 }));
    if let Some(position) = position {
        let next = position.load() + advance;
        position.store(next);
    }
}

const NONE: (f32, i32) = (f32::NEG_INFINITY, -1);

/// A maximum ignores NaN, but cannot hide infinity.
#[inline(always)]
pub fn nan_as_infinity(score: f32) -> f32 {
    if score.is_nan() { f32::INFINITY } else { score }
}
