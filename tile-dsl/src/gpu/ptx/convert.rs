//! Between elements packed in 32-bit words and the values of tiles.

use crate::{Element, ElementType};
use core::arch::asm;
use core::mem::transmute_copy;

/// Element `index` of the packed `words`.
#[inline(always)]
pub fn unpack<T: Element>(words: &[u32; 4], index: usize) -> T::Value {
    let word = words[index * size_of::<T>() / 4];
    let half = (word >> (index % 2 * 16)) as u16;
    // Unlike `asm!`, these sink to their first use, so a load does not hold up the loads after it.
    let bits = match T::TYPE {
        ElementType::F16 => (f16::from_bits(half) as f32).to_bits(),
        ElementType::Bf16 => u32::from(half) << 16,
        ElementType::F32 | ElementType::I32 => word,
    };
    // SAFETY: every `Value` is 32 bits wide.
    unsafe { transmute_copy(&bits) }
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
