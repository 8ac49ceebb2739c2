//! Reductions: over a thread's slots, then across lanes, then across warps. Every replica ends with the same bits.

use super::layout::{self, capacity, is_live, offset};
use super::ptx;
use crate::lowering::{Region, Side};
use crate::refusal::require;
use crate::{Axis, Dim, Down, One, Tile, Value};
use core::mem::{MaybeUninit, transmute_copy};

#[inline(always)]
pub(crate) fn reduce_rows<A: Axis, C: Dim, E: Value>(
    tile: Tile<A, C, E>,
    live: u32,
    identity: E,
    f: impl Fn(E, E) -> E,
) -> Tile<One, C, E> {
    reduce_columns(tile.t(), live, identity, f).t()
}

#[inline(always)]
pub(crate) fn reduce_columns<R: Dim, A: Axis, E: Value>(
    tile: Tile<R, A, E>,
    live: u32,
    identity: E,
    f: impl Fn(E, E) -> E,
) -> Tile<R, One, E> {
    if const { A::PLAN.is_producer() } {
        return Tile::from_slots(|_, _| identity);
    }
    let own = if live == capacity::<A>() {
        across_slots(tile, &f)
    } else if only_last_run_is_ragged::<A>(live) {
        across_slots(replace_dead_from(tile, live, identity, last_run::<A>()), &f)
    } else {
        across_slots(replace_dead(tile, live, identity), &f)
    };
    across_threads::<R, A, E>(own, &f)
}

#[inline(always)]
pub(super) fn replace_dead<R: Dim, A: Axis, E: Copy>(tile: Tile<R, A, E>, live: u32, fill: E) -> Tile<R, A, E> {
    replace_dead_from(tile, live, fill, 0)
}

/// For a tile whose slots before `first` are known to be live.
#[inline(always)]
pub(super) fn replace_dead_from<R: Dim, A: Axis, E: Copy>(
    tile: Tile<R, A, E>,
    live: u32,
    fill: E,
    first: usize,
) -> Tile<R, A, E> {
    Tile::from_slots(
        |row, column| if column < first || is_live::<A>(column, live) { tile.slot(row, column) } else { fill },
    )
}

/// The first slot of a thread's last run.
pub(super) const fn last_run<A: Axis>() -> usize {
    A::SLOTS.saturating_sub(A::PLAN.layout.run as usize)
}

/// That is how a row lies in a tile that was sized for it, and in a long one it spares most of the checks. A
/// loop's last tile ends anywhere, so there the extra branch would only cost registers.
#[inline(always)]
pub(super) fn only_last_run_is_ragged<A: Axis>(live: u32) -> bool {
    let long = const {
        !A::PLAN.uses_tensor_cores()
            && matches!(A::SIDE, Side::Columns)
            && A::WHOLE
            && A::PLAN.layout.run > 1
            && A::SLOTS > 2 * A::PLAN.layout.run as usize
    };
    long && live >= last_run::<A>() as u32 * A::PLAN.layout.column_lanes * A::PLAN.layout.column_warps
}

#[inline(always)]
pub(super) fn across_slots<R: Dim, A: Axis, E: Copy>(tile: Tile<R, A, E>, f: &impl Fn(E, E) -> E) -> Tile<R, One, E> {
    // Four independent chains in a thread hide an instruction's latency.
    let chains = (4 / R::SLOTS.max(1)).min(A::SLOTS).max(1);
    Tile::from_slots(
        #[inline(always)]
        |row, _| {
            let mut totals = [tile.slot(row, 0); 4];
            for column in 1..A::SLOTS {
                let (total, value) = (&mut totals[column % chains], tile.slot(row, column));
                *total = if column < chains { value } else { f(*total, value) };
            }
            for chain in 1..chains {
                totals[0] = f(totals[0], totals[chain]);
            }
            totals[0]
        },
    )
}

#[inline(always)]
pub(super) fn across_threads<R: Dim, A: Axis, E: Value>(
    mut tile: Tile<R, One, E>,
    f: &impl Fn(E, E) -> E,
) -> Tile<R, One, E> {
    let nearest = if A::SIDE == Side::Rows { A::PLAN.layout.column_lanes } else { 1 };
    for step in 0..A::PLAN.layout.lanes(A::SIDE).ilog2() {
        tile = Tile::from_slots(
            #[inline(always)]
            |row, _| {
                let own = tile.slot(row, 0);
                f(own, from_words(|word| ptx::sync::exchange(word_of(own, word), nearest << step)))
            },
        );
    }
    if const { A::PLAN.layout.warps(A::SIDE) > 1 && R::SLOTS > 0 } { across_warps::<R, A, E>(tile, f) } else { tile }
}

/// Each warp leaves its part in shared memory. Then every thread adds up the parts of its own rows, or, if those are
/// many, each row is added up by one thread for all.
#[inline(always)]
fn across_warps<R: Dim, A: Axis, E: Value>(tile: Tile<R, One, E>, f: &impl Fn(E, E) -> E) -> Tile<R, One, E> {
    let (plan, warps, rows) = (A::PLAN, A::PLAN.layout.warps(A::SIDE), capacity::<R>());
    let (partials, totals) = Scratch::of::<R, A, E>();
    let first_lane = layout::lane(plan, A::SIDE) == 0 && layout::is_first_replica::<R, A>(plan);
    for row in 0..R::SLOTS {
        partials.write(layout::warp(plan, A::SIDE) * rows + offset::<R>(row), tile.slot(row, 0), first_lane);
    }
    layout::synchronize(plan);
    let total = |row| (1..warps).fold(partials.read(row), |total, warp| f(total, partials.read(warp * rows + row)));
    if R::SLOTS as u32 * warps <= 16 {
        let tile = Tile::from_slots(|row, _| total(offset::<R>(row)));
        layout::synchronize(plan);
        return tile;
    }
    for turn in 0..rows.div_ceil(plan.layout.threads()) {
        let row = turn * plan.layout.threads() + ptx::thread();
        if row < rows {
            totals.write(row, total(row), true);
        }
    }
    layout::synchronize(plan);
    Tile::from_slots(|row, _| totals.read(offset::<R>(row)))
}

/// Hands a vector from the threads along the rows to those along the side on which `A` lies.
#[inline(always)]
pub(crate) fn lay_back<A: Axis, E: Value>(vector: Tile<Down<A>, One, E>) -> Tile<A, One, E> {
    if const { A::PLAN.is_producer() || matches!(A::SIDE, Side::Rows) } {
        return Tile::from_slots(|row, _| vector.slot(row, 0));
    }
    const {
        let has_room = matches!(A::SIDE, Side::Rows) || A::TILE * size_of::<E>() as u32 <= A::PLAN.totals.bytes;
        require(has_room, &["no shared memory is set aside for `reduce_rows`: call it in the kernel's own body"]);
    }
    let (plan, scratch) = (A::PLAN, Scratch::at(A::PLAN.totals));
    // A reduction's totals may still be being read.
    layout::synchronize(plan);
    for row in 0..Down::<A>::SLOTS {
        let wanted = layout::is_first_replica::<Down<A>, One>(plan) & is_live::<Down<A>>(row, A::TILE);
        scratch.write(offset::<Down<A>>(row), vector.slot(row, 0), wanted);
    }
    layout::synchronize(plan);
    Tile::from_slots(|row, _| {
        scratch.read(if capacity::<A>() == A::TILE { offset::<A>(row) } else { offset::<A>(row) % A::TILE })
    })
}

/// An array in shared memory.
#[derive(Clone, Copy)]
pub(super) struct Scratch(u32);

impl Scratch {
    /// Room for an `E` for each index of `R` in each warp along `A`, and for their totals.
    #[inline(always)]
    pub(super) fn of<R: Dim, A: Axis, E>() -> (Self, Self) {
        const {
            let (warps, bytes) = (A::PLAN.layout.warps(A::SIDE), capacity::<R>() * size_of::<E>() as u32);
            require(
                warps == 1 || warps * bytes <= A::PLAN.partials.bytes && bytes <= A::PLAN.totals.bytes,
                &["no shared memory is left to reduce along `", A::NAME, "` across warps: use fewer `stages`"],
            );
        }
        (Self::at(A::PLAN.partials), Self::at(A::PLAN.totals))
    }

    #[inline(always)]
    pub(super) fn at(region: Region) -> Self {
        Self(ptx::shared() + region.offset)
    }

    #[inline(always)]
    pub(super) fn read<E: Value>(self, index: u32) -> E {
        let address = self.0 + index * size_of::<E>() as u32;
        // SAFETY: within the array.
        from_words(|word| unsafe { ptx::memory::load_shared(address + 4 * word as u32, 4)[0] })
    }

    #[inline(always)]
    pub(super) fn write<E: Value>(self, index: u32, value: E, wanted: bool) {
        let address = self.0 + index * size_of::<E>() as u32;
        for word in 0..size_of::<E>() / 4 {
            // SAFETY: within the array.
            unsafe { ptx::memory::store_shared(address + 4 * word as u32, 4, [word_of(value, word); 4], wanted) };
        }
    }
}

/// `E` is a [`Value`], or `()`.
#[inline(always)]
pub(super) fn word_of<E: Copy>(value: E, word: usize) -> u32 {
    // SAFETY: a value is made of words, and `word` is one of them.
    unsafe { (&raw const value).cast::<u32>().add(word).read() }
}

/// `E` is a [`Value`], or `()`.
#[inline(always)]
pub(super) fn from_words<E: Copy>(word: impl Fn(usize) -> u32) -> E {
    let mut words = [MaybeUninit::uninit(); 3];
    for (index, slot) in words[..size_of::<E>() / 4].iter_mut().enumerate() {
        slot.write(word(index));
    }
    // SAFETY: a value is made of up to three words, and any bits are valid.
    unsafe { transmute_copy(&words) }
}
