//! A row in global memory, moved eight elements to a lane; and reductions over the warps that share one.

use super::geometry::rowwise::{SHARED_BYTES, threads};
use super::{View, ptx};

/// With `VECTOR`, the row is contiguous and aligned, and a read may run to the end of its last 16 bytes.
#[derive(Clone, Copy)]
pub struct Row<const VECTOR: bool> {
    address: u64,
    stride: u64,
    length: u32,
}

impl<const VECTOR: bool> Row<VECTOR> {
    /// A row of a bf16 matrix of the given shape. One past the last is empty.
    #[inline(always)]
    pub fn of(matrix: &View<2>, row: u32, [rows, columns]: [u64; 2]) -> Self {
        let length = if u64::from(row) < rows { columns as u32 } else { 0 };
        Self { address: matrix.at::<u16>([row, 0]), stride: matrix.strides[1], length }
    }

    #[inline(always)]
    pub fn whole(vector: &View<1>, length: u64) -> Self {
        Self { address: vector.address, stride: vector.strides[0], length: length as u32 }
    }

    #[inline(always)]
    fn at<T>(self, column: u32) -> u64 {
        self.address + u64::from(column) * if VECTOR { 1 } else { self.stride } * size_of::<T>() as u64
    }

    /// Eight bf16 in pairs, with zeros past the row's last unit. Data that is read only `ONCE` stays out of L1.
    #[inline(always)]
    pub unsafe fn fetch<const ONCE: bool>(self, column: u32) -> [u32; 4] {
        if VECTOR {
            return ptx::load_128::<ONCE>(self.at::<u16>(column), column < self.length);
        }
        let element = |column| ptx::load_16(self.at::<u16>(column), column < self.length);
        [0, 2, 4, 6].map(|index| element(column + index) | element(column + index + 1) << 16)
    }

    /// Eight f32.
    #[inline(always)]
    pub unsafe fn fetch_f32(self, column: u32) -> [f32; 8] {
        if VECTOR {
            let halves = [column, column + 4].map(|at| ptx::load_128::<false>(self.at::<f32>(at), at < self.length));
            return core::array::from_fn(|index| f32::from_bits(halves[index / 4][index % 4]));
        }
        let element = |column| ptx::load_32(self.at::<f32>(column), column < self.length);
        core::array::from_fn(|index| f32::from_bits(element(column + index as u32)))
    }

    /// `values` from `column` on, with `fill` past the row's end.
    #[inline(always)]
    pub unsafe fn masked(self, column: u32, values: [f32; 8], fill: f32) -> [f32; 8] {
        let live = self.length as i32 - column as i32;
        if live >= 8 {
            return values;
        }
        ptx::keep_branch();
        core::array::from_fn(|index| if (index as i32) < live { values[index] } else { fill })
    }

    #[inline(always)]
    pub unsafe fn store(self, column: u32, values: [f32; 8]) {
        let pairs = [0, 2, 4, 6].map(|index| ptx::pack(values[index], values[index + 1]));
        if VECTOR && column + 8 <= self.length {
            ptx::store_128(self.at::<u16>(column), pairs);
        } else if column < self.length {
            for index in 0..8 {
                let bits = pairs[index as usize / 2] >> (index % 2 * 16);
                ptx::store_16(self.at::<u16>(column + index), bits, column + index < self.length);
            }
        }
    }
}

#[inline(always)]
pub fn widen(pairs: [u32; 4]) -> [f32; 8] {
    core::array::from_fn(|index| ptx::unpack(pairs[index / 2])[index % 2])
}

/// This thread's row, when `WARPS` warps share each, and the first column of each of its `UNITS` runs of eight.
#[inline(always)]
pub unsafe fn place<const WARPS: u32, const UNITS: usize>() -> (u32, [u32; UNITS]) {
    let (lanes, thread) = (32 * WARPS, ptx::thread());
    let columns = core::array::from_fn(|unit| 8 * (lanes * unit as u32 + thread % lanes));
    (ptx::block() * (threads(WARPS) / lanes) + thread / lanes, columns)
}

/// Combines a row's values. A kernel may do so twice, as `round` 0 and 1, and every thread must take part.
#[inline(always)]
pub unsafe fn reduce<const WARPS: u32, const UNITS: usize>(
    round: u32,
    values: [[f32; 8]; UNITS],
    combine: impl Fn(f32, f32) -> f32,
) -> f32 {
    let fold = |values: &[f32]| values[1..].iter().fold(values[0], |all, &value| combine(all, value));
    let mut all = ptx::across_lanes::<32>(fold(&values.map(|unit| fold(&unit))), &combine);
    if WARPS > 1 {
        let (partials, warp) = (ptx::shared() + round * SHARED_BYTES / 2, ptx::thread() / 32);
        ptx::store_shared_32(partials + 4 * warp, all.to_bits(), ptx::thread().is_multiple_of(32));
        ptx::block_sync(0);
        let pair = |index: u32| fold(&ptx::load_shared_pair(partials + 8 * index));
        all = (1..WARPS / 2).fold(pair(0), |all, index| combine(all, pair(index)));
    }
    all
}
