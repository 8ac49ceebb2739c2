//! Flash attention with a mask and a bias of one's own, over only the tiles that the mask leaves.

use tile_dsl::{Float, In, One, Out, Tile, kernel, matmul, mma};

/// Each query attends to the `window` keys that end at its own. A score falls by its head's slope for each position of
/// distance (ALiBi). A query that sees no key gives zeros, and a head is at most 64 wide.
#[kernel(types(f16), tile(Q = 64, S = 64, D <= 64))]
pub fn window_attention<T: Float>(
    out: Out<T, (B, H, Q, D)>,
    q: In<T, (B, H, Q, D)>,
    k: In<T, (B, H, S, D)>,
    v: In<T, (B, H, S, D)>,
    slopes: In<f32, H>,
    window: i32,
    scale: f32,
) {
    let slope = slopes.load();
    let (mut peak, mut total) = (Tile::<Q, One>::full(f32::MIN), Tile::<Q, One>::zero());
    let mut sum = Tile::<Q, D>::zero();
    for s in S.tiles().from(Q.start() - window + 1).through(Q.last()) {
        let (distance, before) = (Q.index() - s.index(), peak);
        let scores = matmul(q, k.at(s).t()) * scale - slope * distance.to_f32();
        let scores = scores.mask(distance.ge(0) & distance.lt(window), f32::NEG_INFINITY);
        peak = before.zip(scores.max(s), f32::max);
        let (weights, decay) = ((scores - peak).exp(), (before - peak).exp());
        total = total * decay + weights.sum(s);
        sum = mma(weights, v.at(s), sum * decay);
    }
    out.store(sum / total.gt(0.0).select(total, 1.0));
}
