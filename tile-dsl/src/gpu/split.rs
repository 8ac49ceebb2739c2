//! Loops that several blocks share.
//!
//! Each block leaves its result in a slot of the workspace, and counts itself. The one that is counted last merges the
//! slots in a fixed order, and alone goes on to store. No block waits for another, so none can hang, whichever of them
//! the device runs at once.

use super::layout::{self, offset};
use super::ptx::{self, memory};
use super::reduce::{from_words, word_of};
use super::{Block, multiply_views};
use crate::lowering::{
    Cache, Interval, Part, Plan, Split, WORKSPACE_COUNTER_BYTES, plane_words, slot_bytes, useful_parts,
};
use crate::refusal::require;
use crate::split::Partial;
use crate::tile::Number;
use crate::{Axis, Dim, Float, One, Parameter, Tile, Tiles, View};
use core::hint::select_unpredictable;

/// The registers that a merging thread fills with loads before it uses the first.
const fn words_in_flight(plan: Plan) -> usize {
    if plan.uses_tensor_cores() { 96 } else { 48 }
}

/// A block's share of a loop. `part.count` counts only the blocks that get any of it.
#[derive(Clone, Copy)]
pub(super) struct Share {
    part: Part,
    /// The indices, which end before they start if there are none.
    pub start: u32,
    pub end: u32,
}

impl Share {
    #[inline(always)]
    pub(super) fn of(part: Part, start: u32, end: u32, tile: u32) -> Self {
        let tiles = end.saturating_sub(start).div_ceil(tile);
        let count = useful_parts(part.count, tiles);
        let first = |number: u32| start + (number * (tiles / count) + number.min(tiles % count)) * tile;
        let (start, end) = (first(part.number.min(count)), end.min(first((part.number + 1).min(count))));
        Self { part: Part { count, ..part }, start, end }
    }

    /// Whether this block must merge: whether it has a share, and others do too.
    #[inline(always)]
    fn is_one_of_several(self) -> bool {
        self.part.count > 1 && self.part.number < self.part.count
    }
}

/// The slots of one tile's blocks.
struct Slots<'block> {
    block: &'block Block,
    plan: Plan,
    split: Split,
    part: Part,
}

impl<'block> Slots<'block> {
    #[inline(always)]
    fn new(block: &'block Block, plan: Plan, share: Share) -> Self {
        let Some(split) = plan.split else { unreachable!() };
        Self { block, plan, split, part: share.part }
    }

    /// Word `index` of a block's slot.
    #[inline(always)]
    fn word(&self, number: u32, index: u32) -> *mut u32 {
        let slot = (self.part.slot + number) as usize * self.split.slot_bytes as usize;
        self.block
            .workspace
            .get()
            .wrapping_byte_add(WORKSPACE_COUNTER_BYTES as usize + slot)
            .wrapping_add(index as usize)
    }

    /// Counts this block, once all its threads have filled its slot. Says whether it was the last.
    #[inline(always)]
    fn arrive(&self) -> bool {
        let (counter, flag) =
            (self.block.workspace.get().wrapping_add(self.part.slot as usize), ptx::shared() + self.split.flag);
        layout::synchronize(self.plan);
        // SAFETY: the counter is this tile's, and the flag is read before the barrier of the next arrival.
        let before = unsafe {
            let before = memory::count(counter, self.part.count - 1, ptx::thread() == 0);
            memory::store_shared(flag, 4, [before; 4], ptx::thread() == 0);
            layout::synchronize(self.plan);
            ptx::sync::uniform(memory::load_shared(flag, 4)[0])
        };
        self.block.stores.set(before + 1 == self.part.count);
        self.block.stores.get()
    }
}

const fn has_room(plan: Plan, bytes: u32) -> bool {
    matches!(plan.split, Some(split) if bytes <= split.slot_bytes)
}

/// Whether blocks share the walk of a product along `K`.
pub(crate) const fn splits_product<M: Axis, K: Axis, N: Axis>() -> bool {
    K::PLAN.splits(K::ID) && has_room(K::PLAN, slot_bytes(M::TILE, N::TILE, 4, 0))
}

/// Multiplies this block's share of two views that reach over all of `K`, and adds up the blocks' products.
#[inline(always)]
pub(crate) fn multiply_split<A, B, M: Axis, K: Axis, N: Axis, Sum: Number + Default>(
    a: &View<'_, A, M, K>,
    b: &View<'_, B, K, N>,
    sum: Option<Tile<M, N, Sum>>,
) -> Tile<M, N, Sum>
where
    A: Parameter<Element: Float>,
    B: Parameter<Element: Float>,
{
    let share = Share::of(b.block.part.take(), 0, a.columns.live, K::TILE);
    let live = share.end.saturating_sub(share.start);
    let narrow = |all: Interval, has_parts: bool| {
        let mut interval = all.part(share.start, live);
        // On sm_80 this keeps the copies from running on into the next share. A sparse or packed row's length places
        // its parts.
        if !has_parts && share.end < all.live {
            interval.length = share.end;
        }
        interval
    };
    let a = a.with::<M, K>(a.rows, narrow(a.columns, A::SPARSE || A::PACKED.is_some()));
    let b = b.with::<K, N>(narrow(b.rows, B::SPARSE || B::PACKED.is_some()), b.columns);
    let mut product = multiply_views(&a, &b, live.div_ceil(K::TILE).max(1), None);
    if const { !K::PLAN.is_producer() } && share.is_one_of_several() {
        product = add_up(&Slots::new(b.block, K::PLAN, share), product);
    }
    sum.map_or(product, |sum| sum.zip(product, Sum::plus))
}

/// Every element is worth having, so a slot holds each thread's registers as they are.
#[inline(always)]
fn add_up<M: Axis, N: Axis, Sum: Number>(slots: &Slots<'_>, mut tile: Tile<M, N, Sum>) -> Tile<M, N, Sum> {
    let (held, own) = (M::SLOTS * N::SLOTS, slots.part.number);
    let unit =
        |number, index: usize| slots.word(number, 4 * (index as u32 * slots.plan.layout.threads() + ptx::thread()));
    for index in 0..held / 4 {
        let word = |within: usize| word_of(tile.slots()[4 * index + within], 0);
        // SAFETY: within this block's slot.
        unsafe { memory::store(unit(own, index), 16, [word(0), word(1), word(2), word(3)], Cache::Normal, true) };
    }
    if !slots.arrive() {
        return tile;
    }
    let batch = (words_in_flight(slots.plan) / 2 / held.max(1)).clamp(1, 8) as u32;
    tile = Tile::full(Sum::ZERO);
    let mut first = 0;
    while first < slots.part.count {
        for number in (0..batch).map(|within| first + within) {
            for index in 0..held / 4 {
                // SAFETY: within a slot that has been filled.
                let words = unsafe { memory::load(unit(number, index), 16, Cache::Normal, number < slots.part.count) };
                for (within, sum) in tile.slots_mut()[4 * index..][..4].iter_mut().enumerate() {
                    *sum = sum.plus(from_words(|_| words[within]));
                }
            }
        }
        first += batch;
    }
    tile
}

/// See [`crate::split`]. `live` counts the live rows and columns of the result.
#[inline(always)]
pub(crate) fn split<A: Axis, R: Dim, C: Dim, T: Partial<R, C>>(
    tiles: Tiles<A>,
    live: (u32, u32),
    merge: impl Fn(T::Element, T::Element) -> T::Element,
    work: impl Fn(Tiles<A>) -> T,
) -> T {
    const {
        let bytes = slot_bytes(R::TILE, C::TILE, size_of::<T::Own>() as u32, size_of::<T::Shared>() as u32);
        let fits = !A::PLAN.splits(A::ID) || has_room(A::PLAN, bytes);
        require(
            fits,
            &["the result of this split loop is larger than the first output's tile: drop `split = ", A::NAME, "`"],
        );
    }
    // SAFETY: the tiles were made in this run of the body.
    let block = unsafe { tiles.block.get() };
    let share = Share::of(block.part.take(), tiles.start, tiles.end, A::TILE);
    let result = work(Tiles { start: share.start, end: share.end, ..tiles });
    if const { A::PLAN.is_producer() } || !share.is_one_of_several() {
        return result;
    }
    let (slots, (own, shared)) = (Slots::new(block, A::PLAN, share), result.into_tiles());
    let (elements, rows) = (Planes::<R, C>::at(0, live), Planes::<R, One>::after::<C, T::Own>(live.0));
    elements.write(&slots, own);
    rows.write(&slots, shared);
    if !slots.arrive() {
        return result;
    }
    merge_slots::<R, C, T>(&slots, elements, rows, merge);
    layout::synchronize(A::PLAN);
    T::from_tiles(elements.read(&slots), rows.read(&slots))
}

/// A tile in a slot: a row-major plane for each word of its elements.
#[derive(Clone, Copy)]
struct Planes<R, C> {
    start: u32,
    live: (u32, u32),
    axes: core::marker::PhantomData<(R, C)>,
}

impl<R: Dim, C: Dim> Planes<R, C> {
    const PITCH: u32 = if C::ID == One::ID { 1 } else { plane_words(1, C::TILE) };

    #[inline(always)]
    fn at(start: u32, live: (u32, u32)) -> Self {
        Self { start, live, axes: core::marker::PhantomData }
    }

    /// The planes that follow those of a `Tile<R, Wide, E>`.
    #[inline(always)]
    fn after<Wide: Dim, E>(rows: u32) -> Self {
        Self::at(plane_words(R::TILE, Wide::TILE) * (size_of::<E>() / 4) as u32, (rows, 1))
    }

    #[inline(always)]
    fn index(self, plane: usize, row: u32, column: u32) -> u32 {
        self.start + (plane as u32 * R::TILE + row) * Self::PITCH + column
    }

    /// Where this thread's element is in a slot, and whether it is live.
    #[inline(always)]
    fn find(self, slots: &Slots<'_>, number: u32, plane: usize, row: usize, column: usize) -> (*mut u32, bool) {
        let first = slots.word(number, self.index(0, offset::<R>(row), offset::<C>(0)));
        let further = self.index(plane, 0, offset::<C>(column) - offset::<C>(0)) - self.start;
        // A dead column within the tile has a place, which spares most checks.
        let is_within = layout::capacity::<C>() == C::TILE || offset::<C>(column) < C::TILE;
        (first.wrapping_add(further as usize), (offset::<R>(row) < self.live.0) & is_within)
    }

    #[inline(always)]
    fn write<E: Copy>(self, slots: &Slots<'_>, tile: Tile<R, C, E>) {
        let elected = layout::is_first_replica::<R, C>(slots.plan);
        for row in 0..R::SLOTS {
            for column in 0..C::SLOTS {
                for plane in 0..size_of::<E>() / 4 {
                    let (address, live) = self.find(slots, slots.part.number, plane, row, column);
                    let word = word_of(tile.slot(row, column), plane);
                    // SAFETY: within this block's slot.
                    unsafe { memory::store(address, 4, [word; 4], Cache::Normal, live & elected) };
                }
            }
        }
    }

    /// Reads the first slot.
    #[inline(always)]
    fn read<E: Copy>(self, slots: &Slots<'_>) -> Tile<R, C, E> {
        Tile::from_slots(
            #[inline(always)]
            |row, column| {
                from_words(|plane| {
                    let (address, live) = self.find(slots, 0, plane, row, column);
                    // SAFETY: within the slot.
                    unsafe { memory::load(address, 4, Cache::Normal, live)[0] }
                })
            },
        )
    }
}

/// Merges all slots into the first. A step of attention has few live rows, which a few threads hold, so the live
/// elements are dealt out afresh over all threads, in runs of four.
#[inline(always)]
fn merge_slots<R: Dim, C: Dim, T: Partial<R, C>>(
    slots: &Slots<'_>,
    elements: Planes<R, C>,
    rows: Planes<R, One>,
    merge: impl Fn(T::Element, T::Element) -> T::Element,
) {
    const MOST: usize = 16;
    let (own_planes, shared_planes) = (size_of::<T::Own>() / 4, size_of::<T::Shared>() / 4);
    let run = if C::ID == One::ID { 1 } else { 4 };
    let (batch, runs) =
        ((words_in_flight(slots.plan) / (run * own_planes + shared_planes)).min(MOST), C::TILE.div_ceil(run as u32));
    let (total, threads) = (elements.live.0 * runs, slots.plan.layout.threads());
    let mut first_run = 0;
    while first_run < total {
        let (row, column) = ((first_run + ptx::thread()) / runs, (first_run + ptx::thread()) % runs * run as u32);
        let live = row < elements.live.0;
        // SAFETY, for all accesses: within a slot that has been filled, of whose runs this thread has this one.
        let fetch = |number: u32| {
            let load = |index, words: usize, exists: bool| unsafe {
                let wanted = live & (number < slots.part.count);
                if exists { memory::load(slots.word(number, index), 4 * words, Cache::Normal, wanted) } else { [0; 4] }
            };
            let own = [0, 1, 2].map(|plane| load(elements.index(plane, row, column), run, plane < own_planes));
            (own, [0, 1, 2].map(|plane| load(rows.index(plane, row, 0), 1, plane < shared_planes)[0]))
        };
        let element = |(own, shared): &([[u32; 4]; 3], [u32; 3]), within: usize| {
            T::element(from_words(|plane| own[plane][within]), from_words(|plane| shared[plane]))
        };

        let merge_if = |wanted: bool, earlier, later| {
            let mut merged: ([[u32; 4]; 3], [u32; 3]) = earlier;
            for within in 0..run {
                let (own, shared) = T::parts(merge(element(&earlier, within), element(&later, within)));
                let replace = |word: &mut u32, new| *word = select_unpredictable(wanted, new, *word);
                (0..own_planes).for_each(|plane| replace(&mut merged.0[plane][within], word_of(own, plane)));
                (0..shared_planes).for_each(|plane| replace(&mut merged.1[plane], word_of(shared, plane)));
            }
            merged
        };

        let (mut merged, mut first) = (([[0; 4]; 3], [0; 3]), 0);
        while first < slots.part.count {
            let mut fetched = [merged; MOST];
            for (number, place) in (first..).zip(&mut fetched[..batch]) {
                *place = fetch(number);
            }
            // In a tree, the merges of one level overlap.
            for apart in [1, 2, 4, 8] {
                for pair in 0..(batch + apart - 1) / (2 * apart) {
                    let (earlier, later) = (2 * apart * pair, 2 * apart * pair + apart);
                    let exists = first + (later as u32) < slots.part.count;
                    fetched[earlier] = merge_if(exists, fetched[earlier], fetched[later]);
                }
            }
            merged = if first == 0 { fetched[0] } else { merge_if(true, merged, fetched[0]) };
            first += batch as u32;
        }

        for plane in 0..own_planes {
            let address = slots.word(0, elements.index(plane, row, column));
            unsafe { memory::store(address, 4 * run, merged.0[plane], Cache::Normal, live) };
        }
        // A row's value is replaced by the thread that has its last run, once the others have read it.
        if shared_planes > 0 {
            layout::synchronize(slots.plan);
        }
        for plane in 0..shared_planes {
            let (address, is_last) = (slots.word(0, rows.index(plane, row, 0)), column / run as u32 + 1 == runs);
            unsafe { memory::store(address, 4, [merged.1[plane]; 4], Cache::Normal, live & is_last) };
        }
        first_run += threads;
    }
}
