//! What a thread holds of a product's left side. Both targets' tensor cores take it alike: for each band of 16 rows and
//! each *step* of 32 bytes along them, a word of the thread's upper row and of its lower from each half of the step.

use super::layout::{capacity, is_live, offset, swizzle};
use super::ptx::convert::{pack_word, pick_bytes, to_tf32, widen_four};
use super::ptx::{self, mma::Positions};
use crate::element::sparse;
use crate::lowering::Cache;
use crate::{Axis, Float, One, Parameter, Tile, View};

/// A step's words, out of a tile that has each at the slot of its first element.
#[inline(always)]
pub(super) fn of_step<T: Float, M: Axis, K: Axis, W: Copy>(words: &Tile<M, K, W>, band: usize, step: usize) -> [W; 4] {
    let word = |index: usize| words.slot(2 * band + index % 2, (2 * step + index / 2) * (4 / size_of::<T>()));
    [word(0), word(1), word(2), word(3)]
}

/// Rounds a tile to `T`, with zeros in its dead columns, for [`of_step`].
#[inline(always)]
pub(super) fn rounded<T: Float, M: Axis, K: Axis>(tile: Tile<M, K>, live: u32) -> Tile<M, K, u32> {
    let (count, bits) = (4 / size_of::<T>(), 8 * size_of::<T>());
    let word = |row, column| {
        let word = pack_word::<T>(|index| tile.slot(row, column / count * count + index));
        if count == 1 { to_tf32(word) } else { word }
    };
    let mut words = Tile::from_slots(word);
    if live != capacity::<K>() {
        let mask = |column| if is_live::<K>(column, live) { u32::MAX >> (32 - bits) } else { 0 };
        let kept = |column| (0..count).fold(0, |kept, index| kept | mask(column + index) << (bits * index));
        words = Tile::from_slots(|row, column| words.slot(row, column) & kept(column));
    }
    match count {
        1 => into_singles(words),
        2 => words,
        _ => into_fours(words),
    }
}

/// In a sum's layout a lane has a pair of each 8 columns, and TF32's instructions want two that lie 4 apart.
#[inline(always)]
fn into_singles<M: Axis, K: Axis>(words: Tile<M, K, u32>) -> Tile<M, K, u32> {
    let lane = ptx::thread() % 32;
    Tile::from_slots(
        #[inline(always)]
        |row, column| {
            let source = lane / 4 * 4 + lane % 4 / 2 + column as u32 % 2 * 2;
            let from = |slot| ptx::sync::read_lane(words.slot(row, slot), source);
            core::hint::select_unpredictable(lane.is_multiple_of(2), from(column & !1), from(column | 1))
        },
    )
}

/// In a sum's layout a lane has two pairs of each 16 columns, and the 8-bit instructions want four adjacent ones.
#[inline(always)]
fn into_fours<M: Axis, K: Axis>(words: Tile<M, K, u32>) -> Tile<M, K, u32> {
    let lane = ptx::thread() % 32;
    let (source, halves) = (lane / 4 * 4 + lane % 2 * 2, 0x5410 + lane / 2 % 2 * 0x2222);
    Tile::from_slots(
        #[inline(always)]
        |row, column| {
            let from = |lane| ptx::sync::read_lane(words.slot(row, column), lane);
            if column % 4 == 0 { pick_bytes(from(source), from(source + 1), halves) } else { 0 }
        },
    )
}

/// The word of `Wide` for half-step `half` of a row's slot, from boxes of `Narrow` in shared memory.
///
/// # Safety
/// The boxes must have arrived at `address`, and cover `M` and this half-step.
#[inline(always)]
pub(super) unsafe fn widened<Narrow: Float, Wide: Float, M: Axis>(address: u32, row: usize, half: usize) -> u32 {
    // In this form the addresses of a tile take eight registers, and the rest is constant offsets.
    let (column, below) = (8 * half as u32, offset::<M>(row) - offset::<M>(0));
    let first = address + (swizzle(offset::<M>(0), ptx::thread() % 4 * 2) ^ (column % 128 / 16 * 16));
    let address = first + column % 16 + 128 * (column / 128 * M::TILE + below);
    // SAFETY: the caller's promise.
    widen_four::<Narrow, Wide>(unsafe { ptx::memory::load_shared(address, 2) }[0])[0]
}

/// This thread's positions for one tile of a sparse operand, which is one group. They skip shared memory.
pub(super) struct GroupPositions<M: Axis>(Tile<M, One, u32>);

impl<M: Axis> GroupPositions<M> {
    /// Starts to load those of tile `number` of the view. A dense view, and a tile past the end, have none.
    #[inline(always)]
    pub(super) fn load<P: Parameter, K: Axis>(view: &View<'_, P, M, K>, number: u32) -> Self {
        if const { !P::SPARSE } {
            return Self(Tile::full(0));
        }
        let (columns, length) = (view.columns.start + number * K::TILE, view.columns.length);
        let first = sparse::values(length as usize) + (columns / 16 + ptx::thread() % 4 * 2) as usize;
        Self(Tile::from_slots(
            #[inline(always)]
            |row, _| {
                let line = view.address.wrapping_add((view.rows.start + offset::<M>(row)) as usize * view.rows.stride);
                let wanted = is_live::<M>(row, view.rows.live) & (columns < length) & view.present;
                // SAFETY: a live row has positions for each group that starts within it.
                unsafe { ptx::memory::load(line.wrapping_add(first), 4, Cache::Normal, wanted)[0] }
            },
        ))
    }

    /// The form that the instructions take. Each band's slots then hold the group's first 64 columns, and its last.
    #[inline(always)]
    pub(super) fn by_halves(&self) -> Tile<M, One, u32> {
        Tile::from_slots(|slot, _| {
            let (upper, lower) = (self.0.slot(slot & !1, 0), self.0.slot(slot | 1, 0));
            pick_bytes(upper, lower, if slot % 2 == 0 { 0x5410 } else { 0x7632 })
                ^ (u32::from(sparse::FIRST_PAIRS) * 0x1_0001)
        })
    }
}

/// A step's positions, out of the result of [`GroupPositions::by_halves`].
#[inline(always)]
pub(super) fn positions_of_step<M: Axis>(halves: &Tile<M, One, u32>, band: usize, step: usize) -> Positions {
    Positions { word: halves.slot(2 * band + step / 2, 0), later_lanes: step % 2 == 1 }
}
