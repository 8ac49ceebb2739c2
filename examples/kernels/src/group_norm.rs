//! Reductions within groups that lie side by side along a row.

use tile_dsl::{Float, In, One, Out, Tile, kernel};

/// GroupNorm with the channels last, split into `Q` groups of `G`, at most 128. `P` is all of an image's pixels.
#[kernel(
    types(bf16),
    group(Q, G),
    gpu(P = 1024, Q = 32, warps = (8, 1), occupancy = 1, max_blocks = 132),
    gpu(P = 512, Q = 64, warps = (8, 1), occupancy = 1, max_blocks = 132),
    gpu(P = 256, Q = 64, warps = (8, 1), occupancy = 2),
    gpu(P = 256, Q = 40, warps = (16, 1)),
    gpu(P = 128, Q = 128, warps = (8, 1), occupancy = 1),
    cpu(P = 32, Q = 128),
    types(f32),
    gpu(P = 256, Q = 32, warps = (8, 1), occupancy = 2),
    tile(P = 64, Q = 128, warps = (16, 1))
)]
pub fn group_norm<T: Float>(
    y: Out<T, (B, P, Q, G)>,
    x: In<T, (B, P, Q, G)>,
    gain: In<f32, (Q, G)>,
    bias: In<f32, (Q, G)>,
    epsilon: f32,
) {
    // Measured from a channel's first pixel, its squares do not cancel.
    let first = x.at(P.start()).load();
    let add = |(a, b): (f32, f32), (c, d): (f32, f32)| (a + c, b + d);
    let mut sums = Tile::<One, Q, _>::full((0.0, 0.0));
    for p in P.tiles() {
        let powers = (x.at(p).load() - first).map(|offset| (offset, offset * offset));
        sums = sums.zip(powers.reduce(p, (0.0, 0.0), add), add);
    }
    let (drift, spread) = (sums.map(|sums| sums.0) / P.length(), sums.map(|sums| sums.1) / P.length());
    let mean = (first + drift).mean_within(G);
    let apart = first + drift - mean;
    let variance = (spread - drift * drift + apart * apart).mean_within(G);
    let (scale, bias) = (gain.load() * (variance + epsilon).rsqrt(), bias.load());
    // The last pixels are still in the cache.
    for p in P.tiles().rev() {
        y.at(p).store((x.at(p).load() - mean) * scale + bias);
    }
}

/// Rounds each group of up to 256 weights to bytes times a scale of its own.
#[kernel(types(f16), group(Q, G), tile(Row = 4, Q = 256))]
pub fn quantise_groups<T: Float>(bytes: Out<i8, (Row, Q, G)>, scales: Out<f32, (Row, Q)>, w: In<T, (Row, Q, G)>) {
    let w = w.load();
    let scale = w.map(f32::abs).reduce_within(G, f32::max) / 127.0;
    bytes.store(w / scale);
    scales.store(scale);
}
