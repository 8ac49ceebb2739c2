//! Rotary positions: each pair of adjacent columns of a head turns through an angle that grows with the position.

use tile_dsl::{Axis, Dim, In, Join, One, Out, Tile, kernel, math};

/// Stores the cosine and the sine of each column's angle at each of `positions`, once for all the layers of a pass.
///
/// For each of a model's `R` ropes, `table` has five numbers for each column:
/// 1. what its cosine and sine are multiplied by;
/// 2. its frequency while a row's `lengths` is at most `original`, negated in a pair's first column;
/// 3. its frequency after that, which is multiplied by `(1 + growth * (length / original - 1)) ^ power`;
/// 4. that `growth`;
/// 5. that `power`.
#[kernel(gpu(Row = 4, D = 128), cpu(Row = 16, D = 64))]
pub fn angles(
    cos: Out<f32, (R, Row, D)>,
    sin: Out<f32, (R, Row, D)>,
    positions: In<i32, Row>,
    lengths: In<i32, Row>,
    table: In<f32, (R, K, D)>,
    original: i32,
) {
    let number = |place: i32| table.at(K.start() + place).load();
    let (magnitude, early, late, growth, power) = (number(0), number(1), number(2), number(3), number(4));
    let excess = lengths.load() - original;
    let stretch = ((growth * (excess.to_f32() / original as f32) + 1.0).map(math::log2) * power).exp2();
    let angle = excess.gt(0).select(late * stretch, early) * positions.load().to_f32();
    cos.store(angle.map(math::cos) * magnitude);
    sin.store(angle.map(math::sin) * magnitude);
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
