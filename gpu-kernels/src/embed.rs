//! From a step's tokens to the residual stream.

use tile_dsl::{Float, In, Out, Scatter, Storage, Tile, Weights, kernel};

/// Adds each token's row of `token_table`, times `scale`, to its position's row of `position_table`, if there is one,
/// and notes the token at its slot of `history`. An index outside its table reads zeros, or writes nothing.
///
/// A negative token stands for `picks[!token]`, so that a step can be launched before the one ahead of it has picked.
#[kernel(types((f16, f16), (bf16, bf16), (f16, Packed<f16>), (bf16, Packed<bf16>)), gpu(Row = 4, C = 256, prefetch = [tokens, positions, slots]), cpu(Row = 4, C = 1024))]
pub fn embed<T: Float, W: Storage>(
    x: Out<f32, (Row, C)>,
    history: Scatter<i32, S>,
    tokens: In<i32, Row>,
    picks: In<i32, N>,
    positions: In<i32, Row>,
    slots: In<i32, Row>,
    token_table: Weights<W, (V, C)>,
    position_table: Option<Weights<T, (P, C)>>,
    scale: f32,
) {
    let (tokens, positions, slots) = (tokens.load(), positions.load(), slots.load());
    let tokens = tokens.lt(0).select(picks.gather(!tokens), tokens);
    x.store(position_table.map_or(Tile::zero(), |table| table.gather(positions)) + token_table.gather(tokens) * scale);
    history.store_at(slots, tokens, Row);
}
