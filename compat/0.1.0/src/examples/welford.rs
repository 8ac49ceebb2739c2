//! A reduction with a function of one's own, over a row wider than any tile.

use tile_dsl::{In, One, Out, Tile, kernel};

/// LayerNorm over rows of any length. One pass finds the mean and the variance, and a second applies them.
#[kernel(gpu(Row = 1, C = 2048, warps = (1, 8)), cpu(Row = 1, C = 1024))]
pub fn welford_layer_norm(y: Out<f32, (Row, C)>, x: In<f32, (Row, C)>, gain: In<f32, C>, bias: In<f32, C>, eps: f32) {
    let mut moments = Tile::<Row, One, _>::full(EMPTY);
    for c in C.tiles() {
        let samples = x.at(c).load().map(|x| (1.0, x, 0.0));
        moments = moments.zip(samples.reduce(c, EMPTY, merge), merge);
    }
    let mean = moments.map(|(_, mean, _)| mean);
    let scale = moments.map(|(count, _, squares)| squares / count + eps).rsqrt();
    for c in C.tiles() {
        y.at(c).store((x.at(c).load() - mean) * scale * gain.at(c).load() + bias.at(c).load());
    }
}

/// A count, a mean, and the sum of squared distances from it.
type Moments = (f32, f32, f32);

const EMPTY: Moments = (0.0, 0.0, 0.0);

/// Welford's update, in Chan's form for two sets of any size.
#[inline(always)]
fn merge((count, mean, squares): Moments, (other_count, other_mean, other_squares): Moments) -> Moments {
    let (total, gap) = (count + other_count, other_mean - mean);
    let step = gap * (other_count / total.max(1.0));
    (total, mean + step, squares + other_squares + gap * step * count)
}
