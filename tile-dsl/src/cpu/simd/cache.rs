//! Asking for memory ahead of its use.

/// The size of a cache line, which is also the most that a vector is loaded from.
pub const LINE_BYTES: usize = 64;

/// Asks for a cache line. The address may be anything, since nothing is read from it.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has this instruction, which cannot fault.
    unsafe {
        core::arch::x86_64::_mm_prefetch::<{ core::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
}
