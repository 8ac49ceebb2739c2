//! Updates in place.

use tile_dsl::{In, InOut, kernel};

/// `p = p * 0.9`, or any other factor.
#[kernel]
pub fn decay(p: InOut<f32, N>, factor: f32) {
    p.store(p.load() * factor);
}

/// A step of AdamW with betas of 0.9 and 0.999. `rate` includes the moments' corrections for their bias.
#[kernel]
pub fn adamw(p: InOut<f32, N>, m: InOut<f32, N>, v: InOut<f32, N>, gradient: In<f32, N>, rate: f32, shrink: f32) {
    let gradient = gradient.load();
    let (mean, square) = (0.9 * m.load() + 0.1 * gradient, 0.999 * v.load() + 0.001 * gradient * gradient);
    p.store(p.load() * shrink - rate * mean / (square.sqrt() + 1e-8));
    m.store(mean);
    v.store(square);
}
