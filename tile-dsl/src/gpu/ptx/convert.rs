//! Between elements packed in 32-bit words and the values of tiles.

use crate::{Element, ElementType, Float, e4m3};
use core::arch::asm;
use core::mem::transmute_copy;

unsafe extern "C" {
    /// Each hexadecimal digit of `choice` picks a byte of the result from those of `low` and then `high`.
    #[link_name = "llvm.nvvm.prmt"]
    pub safe fn pick_bytes(low: u32, high: u32, choice: u32) -> u32;
}

/// Adds 128 to each `i8` of a word.
const UNSIGNED: u32 = 0x8080_8080;

/// Element `index` of the packed `words`.
#[inline(always)]
pub fn unpack<T: Element>(words: &[u32; 4], index: usize) -> T::Value {
    let word = words[index * size_of::<T>() / 4];
    let half = |word: u32, index: usize| (word >> (index % 2 * 16)) as u16;
    // Unlike `asm!`, these sink to their first use, so a load does not hold up the loads after it.
    let bits = match T::TYPE {
        ElementType::F16 => (f16::from_bits(half(word, index)) as f32).to_bits(),
        ElementType::Bf16 => u32::from(half(word, index)) << 16,
        ElementType::E4m3 => (f16::from_bits(half(e4m3_to_f16(half(word, index / 2)), index)) as f32).to_bits(),
        ElementType::I8 => {
            // The byte becomes the fraction of 2²³, which is several times faster than `cvt`.
            let shifted = pick_bytes(word ^ UNSIGNED, 0x4b00_0000, 0x7440 | (index as u32 % 4));
            (f32::from_bits(shifted) - ((1 << 23) + 128) as f32).to_bits()
        }
        _ => word,
    };
    // SAFETY: every `Value` is 32 bits wide.
    unsafe { transmute_copy(&bits) }
}

/// The word that starts with `first`, followed by `second` if there is room.
#[inline(always)]
pub fn pack<T: Element>(first: T::Value, second: T::Value) -> u32 {
    // SAFETY: registers only, and every `Value` is 32 bits wide.
    unsafe {
        let (low, high): (f32, f32) = (transmute_copy(&first), transmute_copy(&second));
        let mut word = low.to_bits();
        match T::TYPE {
            ElementType::F16 => {
                asm!(
                    "cvt.rn.f16x2.f32 {}, {}, {};",
                    out(reg32) word, in(reg32) high, in(reg32) low, options(pure, nomem)
                );
            }
            ElementType::Bf16 => {
                asm!(
                    "cvt.rn.bf16x2.f32 {}, {}, {};",
                    out(reg32) word, in(reg32) high, in(reg32) low, options(pure, nomem)
                );
            }
            ElementType::I8 => word = pick_bytes(f32_to_i8(low), f32_to_i8(high), 0x40),
            ElementType::E4m3 => word = f32_to_e4m3(low, high).into(),
            _ => {}
        }
        word
    }
}

/// A value's bits as a 16-bit `T`. Unlike [`pack`], this vanishes if the value was just widened from `f16`.
#[inline(always)]
pub fn round<T: Float>(value: f32) -> u16 {
    if T::TYPE == ElementType::F16 { (value as f16).to_bits() } else { pack::<T>(value, value) as u16 }
}

/// Rounds an `f32` to the 10 bits of fraction that the tensor cores read. They would cut off the rest.
#[inline(always)]
pub fn to_tf32(mut word: u32) -> u32 {
    // SAFETY: registers only.
    unsafe { asm!("cvt.rna.tf32.f32 {0}, {0};", inout(reg32) word, options(pure, nomem)) };
    word
}

/// The word of two halves, in the form that ptxas fuses with their rounding.
#[inline(always)]
pub fn join(low: u16, high: u16) -> u32 {
    let word;
    // SAFETY: registers only.
    unsafe { asm!("mov.b32 {}, {{{}, {}}};", out(reg32) word, in(reg16) low, in(reg16) high, options(pure, nomem)) };
    word
}

/// The word of `value(0)`, `value(1)` and so on, for as many elements as fill it.
#[inline(always)]
pub fn pack_word<T: Element>(value: impl Fn(usize) -> T::Value) -> u32 {
    match size_of::<T>() {
        1 => pick_bytes(pack::<T>(value(0), value(1)), pack::<T>(value(2), value(3)), 0x5410),
        2 => pack::<T>(value(0), value(1)),
        _ => pack::<T>(value(0), value(0)),
    }
}

/// Four elements of 8 bits as four of 16, exactly.
#[inline(always)]
pub fn widen_four<Narrow: Float, Wide: Float>(word: u32) -> [u32; 2] {
    let pair = |half: usize| match (Narrow::TYPE, Wide::TYPE) {
        (ElementType::E4m3, ElementType::F16) => e4m3_to_f16((word >> (16 * half)) as u16),
        (ElementType::I8, ElementType::F16) => {
            // Each byte becomes the fraction of 1024, and 0x6480 is 1024 + 128.
            let mut pair = pick_bytes(word ^ UNSIGNED, 0x64, 0x4140 + 0x0202 * half as u32);
            // SAFETY: registers only.
            unsafe { asm!("sub.f16x2 {0}, {0}, {1};", inout(reg32) pair, in(reg32) 0x6480_6480, options(pure, nomem)) };
            pair
        }
        _ => pack::<Wide>(unpack::<Narrow>(&[word; 4], 2 * half), unpack::<Narrow>(&[word; 4], 2 * half + 1)),
    };
    [pair(0), pair(1)]
}

/// `a * b + c` for each half, which holds a 16-bit `T`.
#[inline(always)]
pub fn multiply_add_pairs<T: Float>(a: u32, b: u32, c: u32) -> u32 {
    let result;
    macro_rules! instruction {
        ($type:literal) => {
            asm!(
                concat!("fma.rn.", $type, " {}, {}, {}, {};"),
                out(reg32) result, in(reg32) a, in(reg32) b, in(reg32) c, options(pure, nomem),
            )
        };
    }
    // SAFETY: registers only.
    unsafe { if T::TYPE == ElementType::F16 { instruction!("f16x2") } else { instruction!("bf16x2") } }
    result
}

/// `word & mask | others`. With two constants, LLVM's own form would stay two instructions.
#[inline(always)]
pub fn mask_into(word: u32, mask: u32, others: u32) -> u32 {
    let result;
    // SAFETY: registers only.
    unsafe {
        asm!(
            "lop3.b32 {}, {}, {}, {}, 0xea;",
            out(reg32) result, in(reg32) word, in(reg32) mask, in(reg32) others, options(pure, nomem),
        )
    };
    result
}

/// sm_80 moves the fields to where an `f16` has them, lets NaN carry into the exponent's top bit, and multiplies by
/// 256.
#[inline(always)]
fn e4m3_to_f16(pair: u16) -> u32 {
    let word;
    // SAFETY: registers only.
    unsafe {
        asm!(
            "{{ .reg .b32 s, m, n;",
            "cvt.rn.f16x2.e4m3x2 {0}, {1}; //sm_80: \
             cvt.u32.u16 s, {1}; prmt.b32 s, s, 0, 0x1404; shr.u32 m, s, 1; and.b32 m, m, 0x3f803f80; \
             add.u32 n, m, 0x00800080; lop3.b32 m, m, n, 0x40004000, 0xf8; lop3.b32 m, m, s, 0x80008000, 0xf8; \
             mov.b32 n, 0x5c005c00; mul.f16x2 {0}, m, n;",
            "}}",
            out(reg32) word, in(reg16) pair, options(pure, nomem),
        );
    }
    word
}

/// On Hopper nothing uses `plain`, so ptxas drops the code that computes it.
#[inline(always)]
fn f32_to_e4m3(first: f32, second: f32) -> u16 {
    let plain = u16::from_le_bytes([e4m3::from_f32(first).to_bits(), e4m3::from_f32(second).to_bits()]);
    let pair;
    // SAFETY: registers only.
    unsafe {
        asm!(
            "cvt.rn.satfinite.e4m3x2.f32 {0}, {1}, {2}; //sm_80: mov.b16 {0}, {3};",
            out(reg16) pair, in(reg32) second, in(reg32) first, in(reg16) plain, options(pure, nomem),
        );
    }
    pair
}

#[inline(always)]
fn f32_to_i8(value: f32) -> u32 {
    let word;
    // SAFETY: registers only.
    unsafe { asm!("cvt.rni.sat.s8.f32 {}, {};", out(reg32) word, in(reg32) value, options(pure, nomem)) };
    word
}
