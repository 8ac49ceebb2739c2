//! Packed matrices. They never pass through shared memory: each lane fetches the codes that it gives to the tensor
//! cores, and widens them in its registers.

mod block;
mod element;
mod strips;

use super::layout::offset;
use super::{ampere, hopper};
use crate::element::packed::with_coding;
use crate::lowering::{Format, Lowering, PACKED_BLOCK};
use crate::refusal::require;
use crate::view::is_packed_along;
use crate::{Axis, Coding, Float, One, Parameter, Tile, Value, View};

pub(super) use block::RowBlock;
pub(super) use element::read;

/// The blocks that a product with a pipeline asks L2 for at a time, and how far ahead of its fetches.
pub(super) const LEAD: u32 = 8;

/// What a product relies on of a packed left side.
pub(super) const fn assert_whole_blocks<P: Parameter, K: Axis>() {
    let holds = P::PACKED.is_none() || is_packed_along::<P, K>() && K::TILE == PACKED_BLOCK && !K::CUT;
    require(
        holds,
        &["`", P::NAME, "` is packed, so a product sums along its last axis, in tiles of 128 and to its end"],
    );
}

/// Multiplies a packed view by one that comes through the pipeline. Each tile's codes are fetched during the product of
/// the tile before.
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
    let (mut sum, mut tile, coding) = (sum.unwrap_or(Tile::full(Sum::default())), 0, a.format().coding);
    let mut blocks = with_coding!(coding, |CODING| fetch::<A, M, K, CODING>(a, 0, true));
    loop {
        let words;
        (words, blocks) = with_coding!(coding, |CODING| {
            // There are no registers for two blocks of the longest codes.
            if const { Coding::ALL[CODING].bits() == 8 } {
                (widen::<A::Element, M, K, CODING>(&blocks), fetch::<A, M, K, CODING>(a, tile + 1, tile + 1 < tiles))
            } else {
                let later = fetch::<A, M, K, CODING>(a, tile + 1, tile + 1 < tiles);
                (widen::<A::Element, M, K, CODING>(&blocks), later)
            }
        });
        let b = b.with::<K, N>(b.rows.tile::<K>(tile), b.columns);
        sum = if const { matches!(B::PLAN.lowering, Lowering::MmaSync) } {
            ampere::multiply_words(words, &b, tile > 0, sum)
        } else {
            hopper::multiply_words(words, &b, Some(sum))
        };
        tile += 1;
        if tile == tiles {
            return sum;
        }
    }
}

/// Starts to load this thread's part of tile `number`, if the view `has_it` and is not empty.
#[inline(always)]
fn fetch<P: Parameter, M: Axis, K: Axis, const CODING: usize>(
    view: &View<'_, P, M, K>,
    number: u32,
    has_it: bool,
) -> Tile<M, One, RowBlock> {
    if number.is_multiple_of(LEAD) {
        view.ask_for(Format { coding: Coding::ALL[CODING], ..view.format() }, number + LEAD, LEAD);
    }
    Tile::from_slots(
        #[inline(always)]
        |row, _| {
            // SAFETY: the view has the tile.
            unsafe { RowBlock::fetch::<P, M, K, CODING>(view, offset::<M>(row), number, has_it & view.has_elements()) }
        },
    )
}

/// A tile as words of `T`, each at the slot of its first element.
#[inline(always)]
fn widen<T: Float, M: Axis, K: Axis, const CODING: usize>(blocks: &Tile<M, One, RowBlock>) -> Tile<M, K, u32> {
    let mut pairs = [0; 4];
    Tile::from_slots(
        #[inline(always)]
        |row, column| {
            if column % 8 == 0 {
                pairs = blocks.slot(row, 0).widen::<T, CODING>(column / 8, false);
            }
            if column % 2 == 0 { pairs[column % 8 / 2] } else { 0 }
        },
    )
}
