//! Loops that stay loops.

use core::ops::Range;

/// `0..count`, for a loop whose body is too long to copy. For the GPU, every other loop of a known length is unrolled,
/// which is what keeps tiles in registers.
#[inline(always)]
pub fn rounds(count: u32) -> Range<u32> {
    // SAFETY: the instruction touches only its operands.
    0..unsafe { crate::ptx!("mov.u32 {}, {};", (count) -> u32, cpu = count) }
}
