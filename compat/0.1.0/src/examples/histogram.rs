//! Atomic additions at computed indices.

use tile_dsl::{Atomic, In, kernel};

/// Adds 1 to `counts[floor((x - low) / width)]` for each `x`. NaN and values outside the bins are not counted.
#[kernel(tile(N = 1024, warps = (1, 4)))]
pub fn histogram(counts: Atomic<i32, Bin>, x: In<f32, N>, low: f32, width: f32) {
    let place = (x.load() - low) / width;
    counts.add_at(place.ge(0.0).select(place.to_i32(), -1), 1, N);
}
