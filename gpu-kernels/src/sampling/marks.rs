//! Penalties and biases, spread over rows of the vocabulary for `adjust` to apply.

use tile_dsl::{Atomic, In, Length, Pages, Scatter, Tile, kernel};

/// Puts each sequence's penalty in its row of `marks`, at each of its tokens in the pages of `history`, from position
/// `first` up to `length`.
#[kernel(gpu(S = 2048, warps = (1, 16)), cpu(S = 256))]
pub fn mark_seen(
    marks: Scatter<f32, (B, V)>,
    penalties: In<f32, B>,
    first: Option<In<i32, B>>,
    history: In<i32, S>,
    cache: Pages<S, B, 64>,
    length: Length<S, B>,
) {
    let (penalty, first) = (penalties.load(), first.map_or(Tile::full(0), |first| first.load()));
    for s in S.tiles() {
        marks.store_at(s.index().ge(first).select(history.at(s).load(), -1), penalty, s);
    }
}

/// Like [`mark_seen`], but adds the penalty once for each time that a token occurs. A row's terms are all equal, so
/// their order changes no bit.
#[kernel(gpu(S = 2048, warps = (1, 16)), cpu(S = 256))]
pub fn add_seen(
    offsets: Atomic<f32, (B, V)>,
    penalties: In<f32, B>,
    first: In<i32, B>,
    history: In<i32, S>,
    cache: Pages<S, B, 64>,
    length: Length<S, B>,
) {
    let (penalty, first) = (penalties.load(), first.load());
    for s in S.tiles() {
        offsets.add_at(s.index().ge(first).select(history.at(s).load(), -1), penalty, s);
    }
}

/// Adds each of a row's `biases` at its token. A token out of range adds nothing.
#[kernel(tile(N = 1024, warps = (1, 4)))]
pub fn add_biases(offsets: Atomic<f32, (B, V)>, biases: In<f32, (B, N)>, tokens: In<i32, (B, N)>) {
    offsets.add_at(tokens.load(), biases.load(), N);
}
