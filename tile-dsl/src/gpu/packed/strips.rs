//! Where a packed view's codes lie. Registers hold too few of them in flight to keep the memory busy, so L2 is asked
//! for later ones.

use crate::lowering::{Format, PACKED_BLOCK, STRIP};
use crate::target::ptx::{self, memory};
use crate::{Parameter, View};

/// These are for a view that has the tensor's own rows.
impl<P: Parameter, R, C> View<'_, P, R, C> {
    /// Whether there is anything to fetch.
    #[inline(always)]
    pub(in crate::target) fn has_elements(&self) -> bool {
        self.present & (self.rows.live > 0) & (self.columns.live > 0)
    }

    /// Where a row's strip starts, and which of its rows that is. A dead strip stands for the last that is live, which
    /// reaches only dead sums, and needs no predicate. A tensor has all the rows of its last strip.
    #[inline(always)]
    pub(super) fn strip_of(&self, row: u32) -> (*const u8, u32) {
        let skipped = self.rows.start % STRIP;
        let (row, last) = (skipped.wrapping_add(row), (skipped + self.rows.live).wrapping_sub(1));
        (self.row_start((STRIP * (row / STRIP).min(last / STRIP)).wrapping_sub(skipped)).0, row % STRIP)
    }

    /// Asks L2 for so many of the view's `blocks` from `first` on, as far as there are any, in every strip. The block's
    /// warps share the work, and all must be here.
    #[inline(always)]
    pub(in crate::target) fn ask_for(&self, format: Format, first: u32, blocks: u32) {
        let (skipped, warps) = (self.columns.start / PACKED_BLOCK, P::PLAN.layout.threads() / 32);
        let (start, end) = (skipped + first, skipped + (first + blocks).min(self.columns.live.div_ceil(PACKED_BLOCK)));
        // A warp issues these one lane at a time, so adjacent strips go to different warps.
        let mut row = STRIP * (ptx::thread() % 32 * warps + ptx::thread() / 32);
        while self.present & (start < end) & (row < self.rows.live) {
            let ask = |from: u32, to: u32| {
                // SAFETY: these bytes are in the strip.
                unsafe {
                    memory::prefetch_l2(
                        self.strip_of(row).0.wrapping_add((STRIP * from) as usize),
                        STRIP * (to - from),
                        P::CACHE,
                    )
                };
            };
            let ([low, high], [second, numbers]) = (format.coding.planes(), format.starts(self.columns.length));
            ask(16 * low * start, 16 * low * end);
            if high > 0 {
                ask(second + 16 * high * start, second + 16 * high * end);
            }
            let last = format.numbers_of(PACKED_BLOCK * (end - 1)) + format.numbers_a_block();
            ask(numbers + format.numbers_of(PACKED_BLOCK * start), numbers + last);
            row += STRIP * 32 * warps;
        }
    }
}
