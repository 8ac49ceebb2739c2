//! From tokens to the residual stream.

use tile_dsl::{Float, In, Origin, Out, Weights, kernel};

/// Adds each token's row of `token_table` to its position's row of `position_table`. Positions count from `start`.
/// An index outside its table reads zeros.
#[kernel(types(f16, bf16), gpu(Row = 4, C = 256), cpu(Row = 4, C = 1024))]
pub fn embedding<T: Float>(
    x: Out<f32, (B, Row, C)>,
    tokens: In<i32, (B, Row)>,
    token_table: Weights<T, (V, C)>,
    position_table: Weights<T, (P, C)>,
    start: Origin<Row, B>,
) {
    x.store(position_table.gather(Row.index()) + token_table.gather(tokens.load()));
}
