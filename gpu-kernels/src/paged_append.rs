//! Adds a step's tokens to a KV cache that lies in pages.

use crate::rope::{angles, turned};
use tile_dsl::{Float, In, InOut, Scatter, kernel};

/// Stores head `h` of each token's `k` and `v` at row `h * capacity + slot` of `keys` and `values`, in each of `L`
/// layers. A slot outside `0..capacity` stores nothing. A head is at most 128 wide.
///
/// With `frequencies`, keys are first turned to their `positions`, and so are `q`'s heads, in place.
#[kernel(
    types(f16, bf16),
    gpu(Head = 32, H = 16, D <= 64, warps = (4, 1)),
    gpu(Head = 32, H = 8, D <= 128, warps = (4, 1)),
    cpu(Head = 8, H = 4, D <= [64, 128]),
)]
pub fn paged_append<T: Float>(
    q: InOut<T, (L, Row, Head, D)>,
    keys: Scatter<T, (L, S, D)>,
    values: Scatter<T, (L, S, D)>,
    k: In<T, (L, Row, H, D)>,
    v: In<T, (L, Row, H, D)>,
    slots: In<i32, Row>,
    capacity: i32,
    positions: In<i32, Row>,
    frequencies: Option<In<f32, D>>,
) {
    let (slot, angles) = (slots.load(), frequencies.map(|frequencies| angles(frequencies.load(), positions.load())));
    for h in H.tiles() {
        let (k, v) = (k.at(h).load(), v.at(h).load());
        let rows = (slot.ge(0) & slot.lt(capacity)).select(h.index() * capacity + slot, -1);
        keys.store_at(rows, turned(k, angles), (h, D));
        values.store_at(rows, v, (h, D));
    }
    if angles.is_some() {
        for head in Head.tiles() {
            q.at(head).store(turned(q.at(head).load(), angles));
        }
    }
}
