//! Operands that warps fetch for themselves. Registers hold too few bytes in flight to keep the memory busy, so L2 is
//! asked for later tiles.

use super::layout::offset;
use super::ptx::{self, memory};
use crate::lowering::{Format, PACKED_BLOCK};
use crate::{Axis, Parameter, View};

/// What one request brings to L2.
const PIECE_BYTES: u32 = 64;

/// These are for a view whose rows are contiguous.
impl<P: Parameter, R, C> View<'_, P, R, C> {
    /// Whether there is anything to fetch.
    #[inline(always)]
    pub(super) fn has_elements(&self) -> bool {
        self.present & (self.rows.live > 0) & (self.columns.live > 0)
    }

    /// Where a row starts, or for a dead one the last that is live. That reaches only dead sums, and needs no predicate.
    #[inline(always)]
    pub(super) fn nearest_row(&self, row: u32) -> *const u8 {
        self.row_start(row.min(self.rows.live.wrapping_sub(1))).0
    }

    /// Asks L2 for a row's 128 columns from `column` on, as far as they are live. `format` is for a packed view.
    #[inline(always)]
    fn ask_for(&self, format: Format, row: u32, column: u32) {
        let (start, first, size) = (self.nearest_row(row), self.columns.start + column, size_of::<P::Element>() as u32);
        // SAFETY: the byte is in a live row.
        let ask = |byte: usize, column: u32, exists: bool| unsafe {
            memory::prefetch_line(
                start.wrapping_add(byte),
                exists & (column < self.columns.live) & self.has_elements(),
            );
        };
        if const { P::PACKED.is_none() } {
            for skipped in (0..128 * size / PIECE_BYTES).map(|piece| piece * PIECE_BYTES / size) {
                ask((first + skipped) as usize * size as usize, column + skipped, true);
            }
            return;
        }
        let ([low, high], [second_plane, numbers]) = (format.coding.planes(), format.starts(self.columns.length));
        let block = first / PACKED_BLOCK;
        let second = if high > 0 { second_plane + 16 * high * block } else { 16 * low * block + PIECE_BYTES };
        ask((16 * low * block) as usize, column, true);
        ask(second as usize, column, format.coding.bits() > 4);
        ask((numbers + format.numbers_of(first)) as usize, column, true);
    }

    /// Asks L2 for so many `columns` of each row, from `first` on. Each warp takes 128 at a time, and each lane a row.
    #[inline(always)]
    pub(super) fn ask_for_start(&self, first: u32, columns: u32) {
        let (step, mut top) = (P::PLAN.layout.threads() / 32 * 128, 0);
        while top < self.rows.live {
            for skipped in (0..columns.div_ceil(step)).map(|turn| turn * step + ptx::thread() / 32 * 128) {
                let column = if skipped < columns { first + skipped } else { self.columns.live };
                self.ask_for(self.format(), top + ptx::thread() % 32, column);
            }
            top += 32;
        }
    }
}

impl<P: Parameter, M: Axis, K: Axis> View<'_, P, M, K> {
    /// Asks L2 for this warp's rows of a tile, if there is one. Four lanes have the same rows, and each asks for one.
    #[inline(always)]
    pub(super) fn ask_for_tile(&self, format: Format, tile: u32) {
        for slot in (0..M::SLOTS.div_ceil(4)).map(|turn| (4 * turn + ptx::thread() as usize % 4) % M::SLOTS.max(1)) {
            for run in 0..K::TILE.div_ceil(128) {
                self.ask_for(format, offset::<M>(slot), tile * K::TILE + 128 * run);
            }
        }
    }
}
