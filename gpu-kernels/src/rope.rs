//! Rotary positions: each pair of adjacent columns of a head turns through an angle that grows with the position.

use tile_dsl::{Axis, Dim, Join, One, Tile, math};

/// The cosine and the sine of each column's angle.
pub type Angles<D> = (Tile<One, D>, Tile<One, D>);

/// A pair's first column has its frequency negated.
#[inline(always)]
pub fn angles<D: Axis>(frequencies: Tile<One, D>, position: Tile<One, One, i32>) -> Angles<D> {
    let angle = frequencies * position.to_f32();
    (angle.map(math::cos), angle.map(math::sin))
}

/// Turns each pair `(a, b)` into `(a cos + b sin, b cos + a sin)`, each with its own column's `cos` and `sin`.
#[inline(always)]
pub fn rotate<R: Dim, D: Axis>(x: Tile<R, D>, cos: Tile<R, D>, sin: Tile<R, D>) -> Tile<R, D> {
    x * cos + x.swap_pairs() * sin
}

/// Turns heads through `angles`, if the model has rotary positions.
#[inline(always)]
pub fn turned<R, D: Axis>(heads: Tile<R, D>, angles: Option<Angles<D>>) -> Tile<R, D>
where
    R: Dim + Join<One, Joined = R>,
{
    match angles {
        Some((cos, sin)) => rotate(heads, cos.broadcast(), sin.broadcast()),
        None => heads,
    }
}
