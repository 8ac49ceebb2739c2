//! Both halves of a step of k-means, on the tensor cores. A point has at most 128 coordinates.

use tile_dsl::{Atomic, Float, In, One, Out, Tile, kernel, matmul};

/// The first of the centres that are nearest to each point.
#[kernel(types(f16), tile(M = 128, N = 64, D <= 128))]
pub fn nearest_centres<T: Float>(labels: Out<i32, M>, points: In<T, (M, D)>, centres: In<T, (N, D)>) {
    let (mut best, mut label) = (Tile::<M, One>::full(f32::NEG_INFINITY), Tile::<M, One, i32>::full(-1));
    for n in N.tiles() {
        let squares = centres.at(n).reduce_rows(|centre| (centre * centre).sum(D));
        let (score, index) = (matmul(points, centres.at(n).t()) - 0.5 * squares.t()).argmax(n);
        (best, label) = (best.zip(score, f32::max), score.gt(best).select(index, label));
    }
    labels.store(label);
}

/// Adds each point to the sum of the centre that its label names, and counts it.
#[kernel(types(f16), tile(M = 128, N = 64, D <= 128), sm_80(M = 64, N = 64, D <= 128))]
pub fn centre_sums<T: Float>(
    sums: Atomic<f32, (N, D)>,
    counts: Atomic<f32, N>,
    points: In<T, (M, D)>,
    labels: In<i32, M>,
) {
    let labels = labels.load();
    for n in N.tiles() {
        let belongs = labels.eq(n.index()).select(1.0, 0.0);
        sums.at(n).add_product(belongs.t(), points);
        counts.at(n).add(belongs, (M, n));
    }
}
