//! One step of a product, in registers: a warp multiplies each of its bands of 16 rows by each of its strips of 8
//! columns.

use super::operand::Operand;
use crate::lowering::Side;
use crate::target::ptx::mma::{self, Positions};
use crate::target::reduce::{from_words, word_of};
use crate::target::{layout, ptx};
use crate::{Axis, Float, One, Parameter, Tile, Value};

/// A band's left side. With positions it is sparse.
pub(super) type Band = ([u32; 4], Option<Positions>);

/// How far a step reaches along the right side.
const fn bytes(sparse: bool) -> u32 {
    if sparse { 64 } else { 32 }
}

/// The steps in a tile of `K`, whose right side is `B`.
pub(super) const fn steps<B: Parameter, K: Axis>(sparse: bool) -> usize {
    K::TILE as usize * size_of::<B::Element>() / bytes(sparse) as usize
}

pub(super) struct Step<M: Axis, N: Axis> {
    /// Each is at the slot of its upper row.
    bands: Tile<M, One, Band>,
    /// Each strip has two slots. A slot's second word is for sparse bands.
    strips: Tile<One, N, [u32; 2]>,
}

impl<M: Axis, N: Axis> Step<M, N> {
    /// Loads step `number`, whose bands `left` gives.
    ///
    /// # Safety
    /// The tile of `right` must have arrived, and hold this step.
    #[inline(always)]
    pub(super) unsafe fn load<B: Parameter, K: Axis>(
        left: impl Fn(usize) -> Band,
        right: &Operand<'_, B, N, K>,
        number: usize,
    ) -> Self {
        let mut band = ([0; 4], None);
        let bands = Tile::from_slots(
            #[inline(always)]
            |row, _| {
                if row % 2 == 0 {
                    band = left(row / 2);
                }
                band
            },
        );
        let (plan, group, sparse) = (B::PLAN, ptx::thread() % 32 / 8, band.1.is_some());
        let own = (32 * layout::warp(plan, Side::Columns) + group / 2 * 8, group % 2 * 8);
        let (depth, mut words) = (number as u32 * bytes(sparse) / 2, [[0; 4]; 2]);
        let strips = Tile::from_slots(
            #[inline(always)]
            |_, column| {
                if column % 4 == 0 {
                    let first = column as u32 / 8 * 32 * plan.layout.column_warps + column as u32 % 8 * 4;
                    // SAFETY: the caller's promise, and the plan's strips cover the tile exactly.
                    let load = |skipped| unsafe { right.matrices(own, (first, depth + skipped)) };
                    words = [load(0), if sparse { load(16) } else { [0; 4] }];
                }
                [words[0][column % 4], words[1][column % 4]]
            },
        );
        Self { bands, strips }
    }

    #[inline(always)]
    pub(super) fn add_to<T: Float, Sum: Value>(&self, mut sum: Tile<M, N, Sum>) -> Tile<M, N, Sum> {
        for strip in 0..N::SLOTS / 2 {
            let (first, second) = (self.strips.slot(0, 2 * strip), self.strips.slot(0, 2 * strip + 1));
            let b = [first[0], second[0], first[1], second[1]];
            for band in 0..M::SLOTS / 2 {
                let upper = 2 * band * N::SLOTS + 2 * strip;
                let (lower, slots) = (upper + N::SLOTS, sum.slots_mut());
                let word = |slot: usize| word_of(slots[slot], 0);
                let before = [word(upper), word(upper + 1), word(lower), word(lower + 1)];
                let after = match self.bands.slot(2 * band, 0) {
                    (a, Some(positions)) => mma::multiply_sparse::<T>(a, positions, b, before),
                    (a, None) => mma::multiply::<T>(a, [b[0], b[1]], before),
                };
                let value = |word: usize| from_words(|_| after[word]);
                [slots[upper], slots[upper + 1], slots[lower], slots[lower + 1]] =
                    [value(0), value(1), value(2), value(3)];
            }
        }
        sum
    }
}
