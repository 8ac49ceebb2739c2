//! The greedy choice of a token.

use tile_dsl::{In, InOut, Out, Tile, kernel};

/// Stores the first index of each row's maximum, ignoring NaN, or -1 if no score is above minus infinity.
/// It also adds `advance` to `position`, so that a decode step needs no launch for that.
#[kernel(gpu(V = 28672, warps = (1, 32)), cpu(V = 4096))]
pub fn argmax(best: Out<i32, B>, scores: In<f32, (B, V)>, position: Option<InOut<i32, B>>, advance: i32) {
    let mut top = Tile::full(NONE);
    for v in V.tiles() {
        let scores = scores.at(v).load();
        let peak = scores.max(v);
        let hits = scores.zip(peak, |score, peak| score == peak);
        let index = v.index().mask(hits, i32::MAX).reduce(v, i32::MAX, i32::min);
        top = peak.zip(index, |peak, index| (peak, index)).zip(top, |new, top| if new.0 > top.0 { new } else { top });
    }
    best.store(top.map(|(_, index)| index));
    if let Some(position) = position {
        let next = position.load() + advance;
        position.store(next);
    }
}

const NONE: (f32, i32) = (f32::NEG_INFINITY, -1);
