//! The warpgroup's matrix instruction: 64 x `N` x 16, summed in `f32`. All 128 threads must call each function.

use crate::{ElementType, Float};
use core::arch::asm;
use core::mem::MaybeUninit;
use seq_macro::seq;

unsafe extern "C" {
    #[link_name = "llvm.nvvm.wgmma.fence.sync.aligned"]
    pub safe fn fence();
    #[link_name = "llvm.nvvm.wgmma.commit_group.sync.aligned"]
    pub safe fn commit();
    #[link_name = "llvm.nvvm.wgmma.wait_group.sync.aligned"]
    safe fn wait(pending: u64);
}

/// Waits for every product committed so far.
#[inline(always)]
pub fn finish() {
    wait(0);
}

/// Waits for all but the last group of products committed.
#[inline(always)]
pub fn finish_earlier() {
    wait(1);
}

/// Keeps the compiler from moving a register's definition or its uses across this point.
#[inline(always)]
pub fn pin(word: &mut Word) {
    // SAFETY: no instruction.
    unsafe { asm!("// {}", inout(reg32) * word) };
}

/// A register of a sum, which needs no value before a product that replaces it.
pub type Word = MaybeUninit<u32>;

/// A matrix in shared memory, in rows of 128 swizzled bytes.
#[derive(Clone, Copy)]
pub struct Descriptor {
    pub bits: u64,
    /// Whether the rows run across the summed axis, not along it.
    pub transposed: bool,
}

impl Descriptor {
    /// `box_bytes` is the distance from one 64 columns to the next.
    #[inline(always)]
    pub fn new(address: u32, box_bytes: u32, transposed: bool) -> Self {
        const EIGHT_ROWS: u64 = 1024 >> 4;
        const SWIZZLE_128: u64 = 1;
        let low = (address & 0x3ffff) >> 4 | (box_bytes >> 4) << 16;
        Self { bits: u64::from(low) | EIGHT_ROWS << 32 | SWIZZLE_128 << 62, transposed }
    }

    /// The matrix that starts `bytes` further on. The sum cannot carry, and saying so saves an instruction.
    #[inline(always)]
    pub fn advanced(self, bytes: u32) -> Self {
        let low = (self.bits as u32).wrapping_add(bytes >> 4);
        Self { bits: self.bits & !0xffff_ffff | u64::from(low), ..self }
    }
}

/// A product's left side.
#[derive(Clone, Copy)]
pub enum Left {
    Shared(Descriptor),
    Registers([Word; 4]),
}

/// One instruction, given the text and operands for its left side, and the flags that follow the scales.
macro_rules! instruction {
    ($n:literal $last:literal $type:literal, $sum:ident $b:ident $add:ident, $left:literal $flags:literal $($operands:tt)*) => {
        seq!(I in 1..=$last { asm!(
            concat!(
                "{{ .reg .pred p; setp.ne.b32 p, {add}, 0; wgmma.mma_async.sync.aligned.m64n", $n, "k16.f32.", $type, ".",
                $type, " {{{0}", #(", {", I, "}",)* "}}, ", $left, ", {b}, p, 1, 1, ", $flags, "; }}"
            ),
            inout(reg32) $sum[0], #(inout(reg32) $sum[I],)*
            b = in(reg64) $b.bits, add = in(reg32) u32::from($add), $($operands)*
        ) })
    };
}

/// The instruction for each place and order that the operands may have.
macro_rules! forms {
    ($n:literal $last:literal $type:literal, $sum:ident $a:ident $b:ident $add:ident) => {
        match ($a, $b.transposed) {
            (Left::Shared(a), false) => instruction!($n $last $type, $sum $b $add, "{a}" "0, 0" a = in(reg64) a.bits),
            (Left::Shared(a), true) => instruction!($n $last $type, $sum $b $add, "{a}" "0, 1" a = in(reg64) a.bits),
            (Left::Registers([w, x, y, z]), false) => instruction!(
                $n $last $type, $sum $b $add, "{{{w}, {x}, {y}, {z}}}" "0"
                w = in(reg32) w, x = in(reg32) x, y = in(reg32) y, z = in(reg32) z
            ),
            (Left::Registers([w, x, y, z]), true) => instruction!(
                $n $last $type, $sum $b $add, "{{{w}, {x}, {y}, {z}}}" "1"
                w = in(reg32) w, x = in(reg32) x, y = in(reg32) y, z = in(reg32) z
            ),
        }
    };
}

macro_rules! widths {
    ($($n:literal $last:literal),*) => {
        /// Starts `sum = a * b + sum`, or `sum = a * b` unless `add`, on the first `N::TILE / 2` words of `sum`.
        ///
        /// # Safety
        /// The descriptors must cover whole operands, of which `a` is not transposed. A [`fence`] must come first,
        /// and nothing may touch `sum` or the operands before [`finish`].
        #[inline(always)]
        pub unsafe fn multiply<T: Float, N: crate::Dim>(sum: &mut [Word; 128], a: Left, b: Descriptor, add: bool) {
            const { assert!($(N::TILE == $n)||*, concat!("a product's columns must number one of:", $(" ", $n),*)) };
            // SAFETY: the caller's promise.
            unsafe {$(
                if const { N::TILE == $n && matches!(T::TYPE, ElementType::F16) } {
                    forms!($n $last "f16", sum a b add);
                } else if const { N::TILE == $n } {
                    forms!($n $last "bf16", sum a b add);
                }
            )*}
        }
    };
}

widths!(8 3, 16 7, 32 15, 48 23, 64 31, 80 39, 96 47, 128 63, 192 95, 256 127);

/// Sets how many registers each thread of this warpgroup has. `count` is a multiple of 8 from 24 to 240.
#[inline(always)]
pub fn set_registers(count: u32, more: bool) {
    seq!(EIGHTS in 3..=30 {
        // SAFETY: the plan's counts add up to no more than the block was launched with.
        match (count / 8 == EIGHTS, more) {
            (true, true) => unsafe { asm!("setmaxnreg.inc.sync.aligned.u32 {};", const 8 * EIGHTS) },
            (true, false) => unsafe { asm!("setmaxnreg.dec.sync.aligned.u32 {};", const 8 * EIGHTS) },
            (false, _) => {}
        }
    });
}
