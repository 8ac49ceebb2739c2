//! Rotary positions: each pair of adjacent columns of a head turns through an angle that grows with the position.

use tile_dsl::{Axis, Dim, In, Join, One, Out, Tile, kernel, math};

/// Stores the cosine and the sine of each column's angle at each of `positions`, once for all the layers of a pass.
/// A pair's first column has its frequency negated.
#[kernel(gpu(Row = 4, D = 128), cpu(Row = 16, D = 64))]
pub fn angles(cos: Out<f32, (Row, D)>, sin: Out<f32, (Row, D)>, positions: In<i32, Row>, frequencies: In<f32, D>) {
    let angle = frequencies.load() * positions.load().to_f32();
    cos.store(angle.map(math::cos));
    sin.store(angle.map(math::sin));
}

/// Turns each pair `(a, b)` into `(a cos + b sin, b cos + a sin)`, each with its own column's `cos` and `sin`.
#[inline(always)]
pub fn rotate<R: Dim, D: Axis>(x: Tile<R, D>, cos: Tile<R, D>, sin: Tile<R, D>) -> Tile<R, D> {
    x * cos + x.swap_pairs() * sin
}

/// Turns heads through the angle that has this cosine and sine, if the model has rotary positions.
#[inline(always)]
pub fn turned<R, D: Axis>(heads: Tile<R, D>, angle: Option<(Tile<One, D>, Tile<One, D>)>) -> Tile<R, D>
where
    R: Dim + Join<One, Joined = R>,
{
    match angle {
        Some((cos, sin)) => rotate(heads, cos.broadcast(), sin.broadcast()),
        None => heads,
    }
}
