//! The warpgroup's matrix instruction: 64 rows, along 32 bytes of the left side. All 128 threads must call each
//! function.

use super::mma::Positions;
use crate::refusal::require;
use crate::{ElementType, Float, Storage};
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
pub struct Descriptor(u64);

impl Descriptor {
    /// `box_bytes` is the distance from one box to the next.
    #[inline(always)]
    pub fn new(address: u32, box_bytes: u32) -> Self {
        const EIGHT_ROWS: u64 = 1024 >> 4;
        const SWIZZLE_128: u64 = 1;
        let low = (address & 0x3ffff) >> 4 | (box_bytes >> 4) << 16;
        Self(u64::from(low) | EIGHT_ROWS << 32 | SWIZZLE_128 << 62)
    }

    /// The matrix that starts `bytes` further on. The sum cannot carry, and saying so saves an instruction.
    #[inline(always)]
    pub fn advanced(self, bytes: u32) -> Self {
        Self(self.0 & !0xffff_ffff | u64::from((self.0 as u32).wrapping_add(bytes >> 4)))
    }
}

/// A product's left side.
#[derive(Clone, Copy)]
pub enum Left {
    Shared(Descriptor),
    Registers([Word; 4]),
    Sparse(Descriptor, Positions),
}

/// What the instruction's text needs to know of a product's right side.
pub trait Right {
    type Element: Float;
    const COLUMNS: u32;
    /// The name of the columns' axis.
    const AXIS: &'static str;
    /// Whether its rows in shared memory run across the summed axis, not along it. Only 16-bit ones may.
    const TRANSPOSED: bool;
    /// The same of the left side, if that is dense and in shared memory.
    const LEFT_TRANSPOSED: bool = false;
}

/// One instruction, given its form, and the text and operands that stand before and after `b` and after `add`.
macro_rules! instruction {
    (
        $n:literal $last:literal, $sum:ident $b:ident $add:ident, $sparse:literal $($form:literal)+,
        $left:literal $positions:literal $flags:literal $($operands:tt)*
    ) => {
        seq!(I in 1..=$last {
            asm!(
                concat!(
                    "{{ .reg .pred p; setp.ne.b32 p, {add}, 0; wgmma.mma_async", $sparse, ".sync.aligned.m64n", $n,
                    $($form,)+ " {{{0}", #(", {", I, "}",)* "}}, ", $left, ", {b}", $positions, ", p", $flags, "; }}"
                ),
                inout(reg32) $sum[0], #(inout(reg32) $sum[I],)*
                b = in(reg64) $b.0, add = in(reg32) u32::from($add), $($operands)*
            )
        })
    };
}

/// The instruction for each left side of 16 bits.
macro_rules! wide {
    ($n:literal $last:literal $types:literal, $sum:ident $a:ident $b:ident $add:ident) => {
        match $a {
            Left::Shared(a) => instruction!(
                $n $last, $sum $b $add, "" "k16" $types, "{a}" "" ", 1, 1, {l}, {t}"
                a = in(reg64) a.0, l = const B::LEFT_TRANSPOSED as u8, t = const B::TRANSPOSED as u8
            ),
            Left::Registers([w, x, y, z]) => instruction!(
                $n $last, $sum $b $add, "" "k16" $types, "{{{w}, {x}, {y}, {z}}}" "" ", 1, 1, {t}"
                w = in(reg32) w, x = in(reg32) x, y = in(reg32) y, z = in(reg32) z, t = const B::TRANSPOSED as u8
            ),
            Left::Sparse(a, Positions { word, later_lanes: false }) => instruction!(
                $n $last, $sum $b $add, ".sp" "k32" $types, "{a}" ", {word}, 0" ", 1, 1, 0, {t}"
                a = in(reg64) a.0, word = in(reg32) word, t = const B::TRANSPOSED as u8
            ),
            Left::Sparse(a, Positions { word, later_lanes: true }) => instruction!(
                $n $last, $sum $b $add, ".sp" "k32" $types, "{a}" ", {word}, 1" ", 1, 1, 0, {t}"
                a = in(reg64) a.0, word = in(reg32) word, t = const B::TRANSPOSED as u8
            ),
        }
    };
}

/// The instruction for each left side of 8 or 32 bits, which are never transposed.
macro_rules! plain {
    ($n:literal $last:literal $form:literal $flags:literal, $sum:ident $a:ident $b:ident $add:ident) => {
        match $a {
            Left::Shared(a) => instruction!($n $last, $sum $b $add, "" $form, "{a}" "" $flags a = in(reg64) a.0),
            Left::Registers([w, x, y, z]) => instruction!(
                $n $last, $sum $b $add, "" $form, "{{{w}, {x}, {y}, {z}}}" "" $flags
                w = in(reg32) w, x = in(reg32) x, y = in(reg32) y, z = in(reg32) z
            ),
            Left::Sparse(..) => unreachable!(),
        }
    };
}

macro_rules! widths {
    ($($n:literal $last:literal),*) => {
        /// Whether an instruction takes so many columns.
        pub const fn has_width(columns: u32) -> bool {
            matches!(columns, $($n)|*)
        }

        /// Starts `sum = a * b + sum`, or `sum = a * b` unless `add`, on the first `B::COLUMNS / 2` words of `sum`.
        ///
        /// # Safety
        /// The descriptors must cover whole operands. A [`fence`] must come first, and nothing
        /// may touch `sum` or the operands before [`finish`].
        #[inline(always)]
        pub unsafe fn multiply<B: Right>(sum: &mut [Word; 128], a: Left, b: Descriptor, add: bool) {
            const {
                let widths = concat!("` is a product's columns, so give it a tile of one of:", $(" ", $n),*);
                require(has_width(B::COLUMNS), &["`", B::AXIS, widths]);
            }
            // SAFETY: the caller's promise.
            unsafe {$(
                if const { B::COLUMNS == $n && matches!(B::Element::TYPE, ElementType::F16) } {
                    wide!($n $last ".f32.f16.f16", sum a b add);
                } else if const { B::COLUMNS == $n && matches!(B::Element::TYPE, ElementType::Bf16) } {
                    wide!($n $last ".f32.bf16.bf16", sum a b add);
                } else if const { B::COLUMNS == $n && matches!(B::Element::TYPE, ElementType::E4m3) } {
                    plain!($n $last "k32.f32.e4m3.e4m3" ", 1, 1", sum a b add);
                } else if const { B::COLUMNS == $n && matches!(B::Element::TYPE, ElementType::F32) } {
                    plain!($n $last "k8.f32.tf32.tf32" ", 1, 1", sum a b add);
                } else if const { B::COLUMNS == $n } {
                    plain!($n $last "k32.s32.s8.s8" "", sum a b add);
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
