//! Writes accumulators out through swizzled shared memory and the copy engine, 64 x 64 at a time.

use super::{View, ptx};

const BOX_BYTES: u32 = 64 * 128;
/// Two boxes for each of two warpgroups.
pub const BYTES: u32 = 4 * BOX_BYTES;

/// Synchronises consumer warpgroup `group`.
#[inline(always)]
pub unsafe fn group_sync(group: u32) {
    ptx::barrier_sync(1 + group, 128);
}

/// One warpgroup's way to an output of `RANK` axes, whose last two are `rows` x `columns`.
pub struct Staging<const RANK: usize> {
    map: u64,
    output: View<RANK>,
    rows: u32,
    columns: u32,
    group: u32,
    buffers: [u32; 2],
}

impl<const RANK: usize> Staging<RANK> {
    #[inline(always)]
    pub fn new(shared: u32, group: u32, map: u64, output: View<RANK>, [rows, columns]: [u32; 2]) -> Self {
        let first = shared + 2 * BOX_BYTES * group;
        Self { map, output, rows, columns, group, buffers: [first, first + BOX_BYTES] }
    }

    /// Stores the box whose first element has the index `corner`, as far as it lies within the output.
    #[inline(always)]
    pub unsafe fn store(&mut self, corner: [u32; RANK], sums: [f32; 32]) {
        let (thread, buffer) = (ptx::thread() % 128, self.buffers[0]);
        let swizzled = |row: u32, unit: u32| buffer + 128 * row + 16 * (unit ^ (row % 8));
        self.buffers = [self.buffers[1], buffer];

        ptx::await_copies_out::<1>();
        group_sync(self.group);
        for part in 0..4 {
            let pair = |index: usize| ptx::pack(sums[8 * part + index], sums[8 * part + index + 1]);
            let address = swizzled(thread / 32 * 16 + thread % 16, 2 * part as u32 + thread % 32 / 16);
            ptx::store_matrices(address, [pair(0), pair(2), pair(4), pair(6)]);
        }
        ptx::fence_async_proxy();
        group_sync(self.group);

        // The copy engine writes whole 16-byte units, and the rest of a row's last unit may be another view's.
        let splits_a_unit = !self.columns.is_multiple_of(8) && corner[RANK - 1] + 64 > self.columns;
        let innermost_first: [u32; RANK] = core::array::from_fn(|axis| corner[RANK - 1 - axis]);
        ptx::copy_out(self.map, &innermost_first, buffer, !splits_a_unit & (thread == 0));
        if splits_a_unit {
            let (column, mut index) = (thread % 64, corner);
            index[RANK - 1] += column;
            for row in (thread / 64..self.rows.saturating_sub(corner[RANK - 2]).min(64)).step_by(2) {
                index[RANK - 2] = corner[RANK - 2] + row;
                let bits = ptx::load_shared_16(swizzled(row, column / 8) + 2 * (column % 8));
                ptx::store_16(self.output.at::<u16>(index), bits, index[RANK - 1] < self.columns);
            }
        }
    }

    /// Shared memory must outlive the copies that read it.
    #[inline(always)]
    pub unsafe fn finish(self) {
        ptx::await_copies_out::<0>();
    }
}
