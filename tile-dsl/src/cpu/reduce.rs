//! Reductions, in an order that vectorises and is the same on every CPU.

use crate::{Axis, Dim, One, Tile};

/// Partial results along a row: one for each lane of the widest vector.
const LANES: usize = 16;

#[inline(always)]
pub(crate) fn reduce_columns<R: Dim, A: Axis, E: Copy>(
    tile: Tile<R, A, E>,
    live: u32,
    identity: E,
    f: impl Fn(E, E) -> E,
) -> Tile<R, One, E> {
    Tile::from_slots(
        #[inline(always)]
        |row, _| {
            let (chunks, tail) = tile.slots()[row * A::SLOTS..][..live as usize].as_chunks::<LANES>();
            let mut partials = [identity; LANES];
            for chunk in chunks {
                combine(&mut partials, chunk, &f);
            }
            for width in [8, 4, 2, 1] {
                let (low, high) = partials.split_at_mut(width);
                combine(low, high, &f);
            }
            tail.iter().fold(partials[0], |total, &value| f(total, value))
        },
    )
}

#[inline(always)]
pub(crate) fn reduce_rows<A: Axis, C: Dim, E: Copy>(
    tile: Tile<A, C, E>,
    live: u32,
    identity: E,
    f: impl Fn(E, E) -> E,
) -> Tile<One, C, E> {
    let mut totals = Tile::full(identity);
    for row in tile.slots().chunks_exact(C::SLOTS).take(live as usize) {
        combine(totals.slots_mut(), row, &f);
    }
    totals
}

#[inline(always)]
pub(crate) fn reduce_groups<R: Dim, A: Axis, E: Copy>(
    mut tile: Tile<R, A, E>,
    members: u32,
    f: impl Fn(E, E) -> E,
) -> Tile<R, A, E> {
    for row in tile.slots_mut().chunks_exact_mut(A::SLOTS) {
        for group in row.chunks_exact_mut(members as usize) {
            let total = group[1..].iter().fold(group[0], |total, &value| f(total, value));
            group.fill(total);
        }
    }
    tile
}

#[inline(always)]
pub(crate) fn scan<R: Dim, A: Axis, E: Copy>(
    mut tile: Tile<R, A, E>,
    live: u32,
    backwards: bool,
    identity: E,
    f: impl Fn(E, E) -> E,
) -> (Tile<R, A, E>, Tile<R, One, E>) {
    let mut totals = Tile::full(identity);
    for (row, total) in tile.slots_mut().chunks_exact_mut(A::SLOTS).zip(totals.slots_mut()) {
        let row = &mut row[..live as usize];
        for step in 0..row.len() {
            let value = &mut row[if backwards { live as usize - 1 - step } else { step }];
            *total = f(*total, *value);
            *value = *total;
        }
    }
    (tile, totals)
}

#[inline(always)]
fn combine<E: Copy>(totals: &mut [E], values: &[E], f: &impl Fn(E, E) -> E) {
    for (total, &value) in totals.iter_mut().zip(values) {
        *total = f(*total, value);
    }
}
