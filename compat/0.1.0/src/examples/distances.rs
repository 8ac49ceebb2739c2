//! A sum of outer differences, one index at a time.

use tile_dsl::{In, Out, Tile, kernel};

/// The squared distance from each row of `a` to each row of `b`. Expanding the square would suit the tensor cores, but
/// cancels for points that lie close together.
#[kernel(tile(M = 48, N = 80))]
pub fn squared_distances(distances: Out<f32, (M, N)>, a: In<f32, (M, K)>, b: In<f32, (N, K)>) {
    let mut sum = Tile::<M, N>::zero();
    for k in K.indices() {
        let difference = a.at(k).load() - b.at(k).load().t();
        sum = sum + difference * difference;
    }
    distances.store(sum);
}
