//! Products of few rows, whose time goes in reading their packed left side once.
//!
//! Every warp holds the whole tile of the result, and takes its turns along the loop: CUTLASS's *sliced-K*. It fetches
//! its left side straight into registers, and its right side into shared memory of its own, so the loop has no barrier,
//! and many warps hide one another's waits. They then add up their sums in a fixed order.

mod right;

use super::layout::{self, offset, synchronize};
use super::packed::RowBlock;
use super::ptx::{self, memory, mma};
use super::reduce::{from_words, word_of};
use crate::element::packed::with_coding;
use crate::lowering::{Lowering, Plan, slice_bytes};
use crate::refusal::require;
use crate::{Axis, Coding, Float, One, Parameter, Tile, Value, View};

use right::Right;

/// Multiplies views that reach over `tiles` tiles of `K`, at least one.
#[inline(always)]
pub(super) fn multiply_views<A, B, M: Axis, K: Axis, N: Axis, Sum: Value + Default>(
    a: &View<'_, A, M, K>,
    b: &View<'_, B, K, N>,
    tiles: u32,
    sum: Option<Tile<M, N, Sum>>,
) -> Tile<M, N, Sum>
where
    A: Parameter<Element: Float>,
    B: Parameter<Element: Float>,
{
    const { assert_planned::<A, B, M, K, N>() };
    let bytes = slice_bytes(M::TILE, N::TILE, K::TILE);
    let buffer = ptx::shared() + B::PLAN.buffer.offset + layout::slice(B::PLAN) * bytes;
    let right = Right::new(b.with::<N, K>(b.columns, b.rows), buffer);
    let own = match a.format() {
        // The fewest bytes are the hardest to keep up with.
        format if format.coding == Coding::Int4Zero && format.group() >= K::TILE as usize => {
            walk::<A, B, M, K, N, { Coding::Int4Zero as usize }>(a, &right, tiles, true)
        }
        format => with_coding!(format.coding, |CODING| walk::<A, B, M, K, N, CODING>(a, &right, tiles, false)),
    };
    let total = add_up(B::PLAN, own, buffer, bytes);
    Tile::from_slots(|row, column| {
        let before = sum.map_or(0.0, |sum| f32::from_bits(word_of(sum.slot(row, column), 0)));
        from_words(|_| if sum.is_some() { before + total.slot(row, column) } else { total.slot(row, column) }.to_bits())
    })
}

const fn assert_planned<A: Parameter, B: Parameter, M: Axis, K: Axis, N: Axis>() {
    let plan = B::PLAN;
    let bytes = plan.layout.slices * slice_bytes(M::TILE, N::TILE, K::TILE) + 4 * M::TILE * N::TILE;
    let suits = A::PACKED.is_some()
        && matches!((A::VECTOR, B::VECTOR), (Some(a), Some(b)) if a == K::ID && b == K::ID)
        && size_of::<B::Element>() == 2
        && M::TILE.is_multiple_of(16)
        && N::TILE.is_multiple_of(8)
        && bytes <= plan.buffer.bytes;
    let words = ["the slices were not planned for this product of `", A::NAME, "` and `", B::NAME, "`: drop `slices`"];
    require(suits || !matches!(plan.lowering, Lowering::Sliced), &words);
}

/// This warp's share of the product. With `is_one_group`, no group is smaller than a block.
#[inline(always)]
fn walk<A: Parameter, B: Parameter<Element: Float>, M: Axis, K: Axis, N: Axis, const CODING: usize>(
    a: &View<'_, A, M, K>,
    right: &Right<'_, B, N, K>,
    tiles: u32,
    is_one_group: bool,
) -> Tile<M, N> {
    let (mut sum, mut tile) = (Tile::<M, N>::zero(), ptx::sync::uniform(layout::slice(B::PLAN)));

    while a.has_elements() & (tile < tiles) {
        let left = Tile::<M, One, RowBlock>::from_slots(
            #[inline(always)]
            // SAFETY: the view has this tile.
            |row, _| unsafe { RowBlock::fetch::<A, M, K, CODING>(a, offset::<M>(row), tile, true) },
        );
        right.copy(tile);
        for run in 0..K::TILE as usize / 32 {
            add_run::<B, M, N, CODING>(&mut sum, &left, right.strips(run), run, is_one_group);
        }
        ptx::sync::warp_barrier();
        tile += B::PLAN.layout.slices;
    }
    sum
}

/// Adds the products of two steps of the tiles, which have arrived.
#[inline(always)]
fn add_run<B: Parameter<Element: Float>, M: Axis, N: Axis, const CODING: usize>(
    sum: &mut Tile<M, N>,
    left: &Tile<M, One, RowBlock>,
    strips: Tile<One, N, [u32; 4]>,
    run: usize,
    is_one_group: bool,
) {
    for band in 0..M::SLOTS / 2 {
        let upper = left.slot(2 * band, 0).widen::<B::Element, CODING>(run, is_one_group);
        let lower = left.slot(2 * band + 1, 0).widen::<B::Element, CODING>(run, is_one_group);
        for strip in 0..N::SLOTS / 2 {
            let (first, b) = (2 * band * N::SLOTS + 2 * strip, strips.slot(0, 2 * strip));
            let (places, slots) = ([first, first + 1, first + N::SLOTS, first + N::SLOTS + 1], sum.slots_mut());
            let word = |index: usize| slots[places[index]].to_bits();
            let mut words = [word(0), word(1), word(2), word(3)];
            for pair in [0, 2] {
                let a = [upper[pair], lower[pair], upper[pair + 1], lower[pair + 1]];
                words = mma::multiply::<B::Element>(a, [b[pair], b[pair + 1]], words);
            }
            (0..4).for_each(|index| slots[places[index]] = f32::from_bits(words[index]));
        }
    }
}

/// Gives every warp the total of their sums. Each leaves its own in its `buffer`, and those lie `bytes` apart.
#[inline(always)]
fn add_up<M: Axis, N: Axis>(plan: Plan, mut tile: Tile<M, N>, buffer: u32, bytes: u32) -> Tile<M, N> {
    let (first, slices, held) = (ptx::shared() + plan.buffer.offset, plan.layout.slices, M::SLOTS * N::SLOTS);
    let (totals, count) = (first + plan.buffer.bytes - 4 * 32 * held as u32, 32 * held as u32);
    let unit = |index: usize| 16 * (32 * index as u32 + ptx::thread() % 32);
    // SAFETY: the plan has room for all of these. A warp has done with its buffer, and the barriers part each write
    // from the reads before it and after it.
    unsafe {
        for index in 0..held / 4 {
            let word = |within: usize| tile.slots()[4 * index + within].to_bits();
            memory::store_shared(buffer + unit(index), 16, [word(0), word(1), word(2), word(3)], true);
        }
        synchronize(plan);
        for turn in 0..count.div_ceil(plan.layout.threads()) {
            let element = turn * plan.layout.threads() + ptx::thread();
            if element < count {
                let part = |slice| f32::from_bits(memory::load_shared(first + slice * bytes + 4 * element, 4)[0]);
                let total = (1..slices).fold(part(0), |total, slice| total + part(slice));
                memory::store_shared(totals + 4 * element, 4, [total.to_bits(); 4], true);
            }
        }
        synchronize(plan);
        for index in 0..held / 4 {
            let words = memory::load_shared(totals + unit(index), 16);
            (0..4).for_each(|within| tile.slots_mut()[4 * index + within] = f32::from_bits(words[within]));
        }
    }
    tile
}
