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
    /// Writes each row's blocks, but not all their padding, `stride` after the one before.
    /// They must be readable, and `to` must have the room.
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
    /// Takes a `run` of a row, which starts at `column`. `sum` is one of several that start as zeros for each row.
    unsafe fn take<L: Lanes, const CODING: usize>(self, row: usize, column: usize, run: Run<CODING>, sum: &mut L);

    unsafe fn end_row<L: Lanes>(self, _row: usize, _sum: L) {}
}

#[derive(Clone, Copy)]
pub(super) struct Widened {
    pub to: *mut f32,
    pub stride: usize,
}

impl Sink for Widened {
    #[inline(always)]
    unsafe fn take<L: Lanes, const CODING: usize>(self, row: usize, column: usize, run: Run<CODING>, _: &mut L) {
        for within in (0..Run::<CODING>::LENGTH).step_by(L::WIDTH) {
            unsafe { run.values::<L>(within).store(self.to.add(row * self.stride + column + within)) }
        }
    }
}

#[derive(Clone, Copy)]
struct Dotted {
    x: *const f32,
    y: *mut f32,
}

impl Sink for Dotted {
    #[inline(always)]
    unsafe fn take<L: Lanes, const CODING: usize>(self, _: usize, column: usize, run: Run<CODING>, sum: &mut L) {
        unsafe {
            // A scale with nothing beside it is applied once, to the run's own sum.
            let (is_scaled_last, mut own) = (Coding::ALL[CODING].numbers() == 1, L::splat(-0.0));
            for within in (0..Run::<CODING>::LENGTH).step_by(L::WIDTH) {
                let x = L::load(self.x.add(column + within));
                match is_scaled_last {
                    true => own = run.codes::<L>(within).mul_add(x, own),
                    false => *sum = run.values::<L>(within).mul_add(x, *sum),
                }
            }
            if is_scaled_last {
                *sum = own.mul_add(L::splat(*run.numbers), *sum);
            }
        }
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
    codes: [[u8; BLOCK]; MOST_BLOCKS],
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
            let bytes = (&raw mut (*scratch.as_mut_ptr()).codes).cast::<[u8; BLOCK]>();
            let widened = (&raw mut (*scratch.as_mut_ptr()).numbers).cast::<f32>();
            for row in 0..from.rows {
                let start = from.address.add(row * from.row_bytes);
                widen_numbers::<L>(from.is_f16, start.add(numbers + 2 * number_of(first)), count, widened);
                let mut codes = start.add(from.first_block * low);
                if coding.bits() < 8 {
                    for block in 0..from.blocks {
                        let above = start.add(second_plane + (from.first_block + block) * high);
                        // Seen through, this loop would be vectorised across blocks, with gathers.
                        core::hint::black_box(bytes.add(block)).write(spread::<CODING>(codes.add(block * low), above));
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
                    for index in 0..BLOCK / Run::<CODING>::LENGTH {
                        let column = block * BLOCK + index * Run::<CODING>::LENGTH;
                        if column.is_multiple_of(BLOCK / 2) && first + column >= from.length as usize {
                            break;
                        }
                        let numbers = widened.add(number_of(first + column) - number_of(first));
                        sink.take(
                            row,
                            column,
                            Run::<CODING> { codes: codes.add(column), numbers },
                            &mut sums[index % 4],
                        );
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

/// A block's short codes, a byte each, and less the one that always stands for zero if there is one.
#[inline(always)]
unsafe fn spread<const CODING: usize>(low: *const u8, high: *const u8) -> [u8; BLOCK] {
    const ONES: u64 = u64::MAX / 0xff;
    let (coding, word) =
        (Coding::ALL[CODING], |plane: *const u8, index| unsafe { plane.cast::<u64>().add(index).read_unaligned() });
    let (bits, zero) = (coding.planes()[1] as usize, if let Offset::Fixed(zero) = coding.offset() { zero } else { 0 });
    let words: [u64; BLOCK / 8] = array::from_fn(|index| {
        let below = word(low, index % 8) >> (index / 8 * 4) & (ONES * 0xf);
        let above = if bits == 0 { 0 } else { word(high, index % (2 * bits)) >> (index / (2 * bits) * bits) };
        let codes = below | (above & (ONES * ((1 << bits) - 1))) << 4;
        // With its top bit set, no byte borrows from the next.
        (codes + ONES * (0x80 - u64::from(zero))) ^ (ONES * 0x80)
    });
    unsafe { core::mem::transmute(words) }
}

/// Some codes of one group, a byte each, and its numbers.
#[derive(Clone, Copy)]
pub(super) struct Run<const CODING: usize> {
    codes: *const u8,
    numbers: *const f32,
}

impl<const CODING: usize> Run<CODING> {
    /// That of the coding's smallest group.
    const LENGTH: usize = if matches!(Coding::ALL[CODING], Coding::Int6) { 16 } else { 32 };

    #[inline(always)]
    unsafe fn codes<L: Lanes>(self, first: usize) -> L {
        let codes = unsafe { self.codes.add(first) };
        unsafe {
            if Coding::ALL[CODING] == Coding::Fp8 { L::load(codes.cast::<e4m3>()) } else { L::load(codes.cast::<i8>()) }
        }
    }

    #[inline(always)]
    unsafe fn values<L: Lanes>(self, first: usize) -> L {
        unsafe {
            let minimum = match Coding::ALL[CODING].offset() {
                Offset::Fixed(_) => -0.0,
                Offset::Zero => -*self.numbers * *self.numbers.add(1),
                Offset::Minimum => *self.numbers.add(1),
            };
            self.codes::<L>(first).mul_add(L::splat(*self.numbers), L::splat(minimum))
        }
    }
}
