//! Packed rows, widened to `f32` or dotted with a vector on the way.

use core::array;

use super::cache::{LINE_BYTES, prefetch};
use super::lanes::Lanes;
use super::level::{Job, Level};
use crate::element::packed::with_coding;
use crate::lowering::{Format, Offset, PACKED_BLOCK};
use crate::{Coding, bf16, e4m3, f16};

pub const BLOCK: usize = PACKED_BLOCK as usize;
/// The most blocks of a row that are taken at once.
pub const MOST_BLOCKS: usize = 32;
/// How far ahead of itself a row asks for lines. Rows lie end to end, so that reaches into those that follow.
const LEAD_BYTES: usize = 2048;

/// The same blocks, at most [`MOST_BLOCKS`], of some rows.
#[derive(Clone, Copy)]
pub struct PackedRows {
    pub address: *const u8,
    pub rows: usize,
    pub row_bytes: usize,
    pub format: Format,
    pub is_f16: bool,
    /// The columns of the whole matrix.
    pub length: u32,
    pub first_block: usize,
    pub blocks: usize,
}

impl PackedRows {
    /// Writes each row's blocks `stride` after the one before. They must be readable, and `to` must have the room.
    #[inline(never)]
    pub unsafe fn widen(self, to: *mut f32, stride: usize) {
        unsafe { self.take(Level::best(), Widened { to, stride }) }
    }

    /// Adds each row's product with `x`, which covers the blocks, to its element of `y`. The rows must be readable.
    #[inline(never)]
    pub unsafe fn dot(self, x: &[f32], y: &mut [f32]) {
        let (x, y) = (x[..self.blocks * BLOCK].as_ptr(), y[..self.rows].as_mut_ptr());
        unsafe { self.take(Level::best(), Dotted { x, y }) }
    }

    pub(super) unsafe fn take(self, level: Level, sink: impl Sink) {
        assert!(self.blocks <= MOST_BLOCKS);
        with_coding!(self.format.coding, |CODING| unsafe { level.run(Unpack::<_, CODING> { from: self, sink }) })
    }
}

/// What becomes of the values.
pub(super) trait Sink: Copy {
    /// Takes a vector of a row. `sum` is one of several that start as zeros for each row.
    unsafe fn take<L: Lanes>(self, row: usize, column: usize, values: L, sum: &mut L);

    unsafe fn end_row<L: Lanes>(self, _row: usize, _sum: L) {}
}

#[derive(Clone, Copy)]
pub(super) struct Widened {
    pub to: *mut f32,
    pub stride: usize,
}

impl Sink for Widened {
    #[inline(always)]
    unsafe fn take<L: Lanes>(self, row: usize, column: usize, values: L, _: &mut L) {
        unsafe { values.store(self.to.add(row * self.stride + column)) }
    }
}

#[derive(Clone, Copy)]
struct Dotted {
    x: *const f32,
    y: *mut f32,
}

impl Sink for Dotted {
    #[inline(always)]
    unsafe fn take<L: Lanes>(self, _: usize, column: usize, values: L, sum: &mut L) {
        unsafe { *sum = values.mul_add(L::load(self.x.add(column)), *sum) }
    }

    #[inline(always)]
    unsafe fn end_row<L: Lanes>(self, row: usize, sum: L) {
        unsafe { *self.y.add(row) += sum.sum() }
    }
}

struct Unpack<S, const CODING: usize> {
    from: PackedRows,
    sink: S,
}

/// Room for a row's codes as bytes, and for its groups' numbers.
#[repr(align(64))]
struct Scratch {
    codes: [[u64; BLOCK / 8]; MOST_BLOCKS],
    numbers: [f32; MOST_BLOCKS * BLOCK / 16],
}

impl<S: Sink, const CODING: usize> Job for Unpack<S, CODING> {
    #[inline(always)]
    unsafe fn run<L: Lanes>(self) {
        let (Self { from, sink }, coding) = (self, Coding::ALL[CODING]);
        let (format, first) = (Format { coding, ..from.format }, from.first_block * BLOCK);
        let [second_plane, numbers] = format.starts(from.length).map(|start| start as usize);
        let [low, high] = coding.planes().map(|bits| BLOCK / 8 * bits as usize);
        let number_of = |column: usize| (column >> format.shift) * coding.numbers();
        let count = number_of(first + from.blocks * BLOCK - 1) + coding.numbers() - number_of(first);
        let mut scratch = core::mem::MaybeUninit::<Scratch>::uninit();
        unsafe {
            let bytes = (&raw mut (*scratch.as_mut_ptr()).codes).cast::<[u64; BLOCK / 8]>();
            let widened = (&raw mut (*scratch.as_mut_ptr()).numbers).cast::<f32>();
            for row in 0..from.rows {
                let start = from.address.add(row * from.row_bytes);
                widen_numbers::<L>(from.is_f16, start.add(numbers + 2 * number_of(first)), count, widened);
                let mut codes = start.add(from.first_block * low);
                if coding.bits() < 8 {
                    for block in 0..from.blocks {
                        let above = start.add(second_plane + (from.first_block + block) * high);
                        bytes.add(block).write(spread::<CODING>(codes.add(block * low), above));
                    }
                    // The codes are then widened as they are read back, which costs less than taking vectors apart.
                    codes = core::hint::black_box(bytes.cast());
                }
                let (mut sums, mut ahead) = ([L::splat(0.0); 4], start.wrapping_add(LEAD_BYTES));
                for block in 0..from.blocks {
                    for _ in 0..(low + high + 16).div_ceil(LINE_BYTES) {
                        prefetch(ahead);
                        ahead = ahead.wrapping_add(LINE_BYTES);
                    }
                    for vector in 0..BLOCK / L::WIDTH {
                        let column = block * BLOCK + vector * L::WIDTH;
                        let group = if coding == Coding::Int6 { column } else { column / 32 * 32 };
                        let numbers = widened.add(number_of(first + group) - number_of(first));
                        sink.take(row, column, values::<L, CODING>(codes.add(column), numbers), &mut sums[vector % 4]);
                    }
                }
                sink.end_row(row, sums[0].add(sums[1]).add(sums[2].add(sums[3])));
            }
        }
    }
}

/// Widens `count` numbers, and writes whole vectors.
#[inline(always)]
unsafe fn widen_numbers<L: Lanes>(is_f16: bool, from: *const u8, count: usize, to: *mut f32) {
    unsafe {
        for first in (0..count).step_by(L::WIDTH) {
            let (from, count) = (from.add(2 * first), L::WIDTH.min(count - first));
            let numbers = if is_f16 {
                L::load_first(from.cast::<f16>(), count)
            } else {
                L::load_first(from.cast::<bf16>(), count)
            };
            numbers.store(to.add(first));
        }
    }
}

/// A block's short codes, a byte each.
#[inline(always)]
unsafe fn spread<const CODING: usize>(low: *const u8, high: *const u8) -> [u64; BLOCK / 8] {
    const ONES: u64 = u64::MAX / 0xff;
    let (bits, word) = (Coding::ALL[CODING].planes()[1] as usize, |plane: *const u8, index| unsafe {
        plane.cast::<u64>().add(index).read_unaligned()
    });
    array::from_fn(|index| {
        let below = word(low, index % 8) >> (index / 8 * 4) & (ONES * 0xf);
        if bits == 0 {
            return below;
        }
        below | (word(high, index % (2 * bits)) >> (index / (2 * bits) * bits) & (ONES * ((1 << bits) - 1))) << 4
    })
}

/// The values of a vector of one group's codes, which are a byte each.
#[inline(always)]
unsafe fn values<L: Lanes, const CODING: usize>(codes: *const u8, numbers: *const f32) -> L {
    unsafe {
        let (coding, scale) = (Coding::ALL[CODING], *numbers);
        let codes = if coding == Coding::Fp8 { L::load(codes.cast::<e4m3>()) } else { L::load(codes.cast::<i8>()) };
        let minimum = match coding.offset() {
            _ if coding.bits() == 8 => -0.0,
            Offset::Fixed(zero) => -scale * zero as f32,
            Offset::Zero => -scale * *numbers.add(1),
            Offset::Minimum => *numbers.add(1),
        };
        codes.mul_add(L::splat(scale), L::splat(minimum))
    }
}
