//! From tokens to the residual stream.

use tile_dsl::{Float, In, Origin, Out, Tile, Weights, kernel};

/// Adds each token's row of `token_table` to its position's row of `position_table`, if there is one.
/// Positions count from `start`. An index outside its table reads zeros.
#[kernel(types(f16, bf16), gpu(Row = 4, C = 256), cpu(Row = 4, C = 1024))]
pub fn embedding<T: Float>(
    x: Out<f32, (B, Row, C)>,
    tokens: In<i32, (B, Row)>,
    token_table: Weights<T, (V, C)>,
    position_table: Option<Weights<T, (P, C)>>,
    start: Origin<Row, B>,
) {
    let positions = position_table.map_or(Tile::zero(), |table| table.gather(Row.index()));
    x.store(positions + token_table.gather(tokens.load()));
}
