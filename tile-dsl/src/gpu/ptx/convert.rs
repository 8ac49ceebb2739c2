//! Between elements packed in 32-bit words and the values of tiles.

use crate::{Element, ElementType};
use core::arch::asm;
use core::mem::transmute_copy;

/// Element `index` of the packed `words`.
#[inline(always)]
pub fn unpack<T: Element>(words: &[u32; 4], index: usize) -> T::Value {
    let word = words[index * size_of::<T>() / 4];
    let mut bits = word;
    // SAFETY: registers only, and every `Value` is 32 bits wide.
    unsafe {
        match (T::TYPE, index % 2) {
            (ElementType::F16, 0) => asm!(
                "{{ .reg .b16 low, high; mov.b32 {{low, high}}, {}; cvt.f32.f16 {}, low; }}",
                in(reg32) word, out(reg32) bits, options(pure, nomem),
            ),
            (ElementType::F16, _) => asm!(
                "{{ .reg .b16 low, high; mov.b32 {{low, high}}, {}; cvt.f32.f16 {}, high; }}",
                in(reg32) word, out(reg32) bits, options(pure, nomem),
            ),
            (ElementType::Bf16, 0) => bits = word << 16,
            (ElementType::Bf16, _) => bits = word & 0xffff_0000,
            (ElementType::F32 | ElementType::I32, _) => {}
        }
        transmute_copy(&bits)
    }
}

/// The word that starts with `first`, followed by `second` if elements are 16 bits wide.
#[inline(always)]
pub fn pack<T: Element>(first: T::Value, second: T::Value) -> u32 {
    // SAFETY: registers only, and every `Value` is 32 bits wide.
    unsafe {
        let (low, high): (u32, u32) = (transmute_copy(&first), transmute_copy(&second));
        let mut word = low;
        match T::TYPE {
            ElementType::F16 => {
                asm!("cvt.rn.f16x2.f32 {}, {}, {};", out(reg32) word, in(reg32) high, in(reg32) low, options(pure, nomem));
            }
            ElementType::Bf16 => {
                asm!("cvt.rn.bf16x2.f32 {}, {}, {};", out(reg32) word, in(reg32) high, in(reg32) low, options(pure, nomem));
            }
            ElementType::F32 | ElementType::I32 => {}
        }
        word
    }
}
