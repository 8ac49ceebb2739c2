//! Loads and stores of 1 to 16 bytes, held in the first of four words.
//!
//! A Rust load could become `ld.global.nc`, which ptxas moves above the wait for the launch before.
//! Every function needs an address that is aligned to the size and, if `wanted`, in bounds.

use super::cache::{cached, policy};
use super::predicated;
use crate::lowering::Cache;
use core::arch::asm;

/// Gives zeros unless `wanted`.
#[inline(always)]
pub unsafe fn load<T>(address: *const T, bytes: usize, cache: Cache, wanted: bool) -> [u32; 4] {
    let [mut a, mut b, mut c, mut d] = [0; 4];
    // SAFETY: the caller's promise.
    unsafe {
        match bytes {
            1 => cached!(cache, wanted, "ld.global", ".u8 {}, [{}]", inout(reg32) a, in(reg64) address),
            2 => cached!(cache, wanted, "ld.global", ".u16 {}, [{}]", inout(reg32) a, in(reg64) address),
            4 => cached!(cache, wanted, "ld.global", ".b32 {}, [{}]", inout(reg32) a, in(reg64) address),
            8 => {
                cached!(
                    cache, wanted, "ld.global", ".v2.b32 {{{}, {}}}, [{}]",
                    inout(reg32) a, inout(reg32) b, in(reg64) address
                )
            }
            _ => cached!(
                cache, wanted, "ld.global", ".v4.b32 {{{}, {}, {}, {}}}, [{}]",
                inout(reg32) a, inout(reg32) b, inout(reg32) c, inout(reg32) d, in(reg64) address
            ),
        }
    }
    [a, b, c, d]
}

/// [`load`] of 16 bytes that are read once. They pass by L1, and L2 takes their whole line, whose rest is soon wanted.
#[inline(always)]
pub unsafe fn load_once<T>(address: *const T, cache: Cache, wanted: bool) -> [u32; 4] {
    let [mut a, mut b, mut c, mut d] = [0; 4];
    // SAFETY: the caller's promise.
    unsafe {
        cached!(
            cache, wanted, "ld.global.L1::no_allocate", ".L2::128B.v4.b32 {{{}, {}, {}, {}}}, [{}]",
            inout(reg32) a, inout(reg32) b, inout(reg32) c, inout(reg32) d, in(reg64) address
        )
    };
    [a, b, c, d]
}

/// [`load`] for memory that does not change after the [`landmark`](super::sync::landmark) `ready`. The compiler may
/// merge two such loads, or drop one.
#[inline(always)]
#[expect(clippy::pointers_in_nomem_asm_block, reason = "what is read never changes")]
pub unsafe fn load_settled<T>(address: *const T, bytes: usize, wanted: bool, ready: u32) -> [u32; 4] {
    let [mut a, mut b, mut c, mut d] = [0; 4];
    macro_rules! load {
        ($form:literal, $($word:ident),+) => {
            predicated!(
                wanted, "ld.global" $form ", [{address}] /* {ready} */", $(inout(reg32) $word,)+
                options(pure, nomem), address = in(reg64) address, ready = in(reg32) ready
            )
        };
    }
    // SAFETY: the caller's promise.
    unsafe {
        match bytes {
            1 => load!(".u8 {}", a),
            2 => load!(".u16 {}", a),
            4 => load!(".b32 {}", a),
            8 => load!(".v2.b32 {{{}, {}}}", a, b),
            _ => load!(".v4.b32 {{{}, {}, {}, {}}}", a, b, c, d),
        }
    }
    [a, b, c, d]
}

#[inline(always)]
pub unsafe fn store<T>(address: *mut T, bytes: usize, [a, b, c, d]: [u32; 4], cache: Cache, wanted: bool) {
    // SAFETY: the caller's promise.
    unsafe {
        match bytes {
            1 => cached!(cache, wanted, "st.global", ".u8 [{}], {}", in(reg64) address, in(reg32) a),
            2 => cached!(cache, wanted, "st.global", ".u16 [{}], {}", in(reg64) address, in(reg32) a),
            4 => cached!(cache, wanted, "st.global", ".b32 [{}], {}", in(reg64) address, in(reg32) a),
            8 => {
                cached!(
                    cache, wanted, "st.global", ".v2.b32 [{}], {{{}, {}}}", in(reg64) address, in(reg32) a, in(reg32) b
                )
            }
            _ => cached!(
                cache, wanted, "st.global", ".v4.b32 [{}], {{{}, {}, {}, {}}}",
                in(reg64) address, in(reg32) a, in(reg32) b, in(reg32) c, in(reg32) d
            ),
        }
    }
}

/// Adds `f32` values to memory, without waiting.
#[inline(always)]
pub unsafe fn add<T>(address: *mut T, bytes: usize, [a, b, c, d]: [u32; 4], wanted: bool) {
    // SAFETY: the caller's promise.
    unsafe {
        match bytes {
            4 => predicated!(wanted, "red.global.add.f32 [{}], {}", in(reg64) address, in(reg32) a),
            8 => predicated!(
                wanted,
                "red.global.add.v2.f32 [{0}], {{{1}, {2}}}"
                    or "red.global.add.f32 [{0}], {1}" "red.global.add.f32 [{0}+4], {2}",
                in(reg64) address, in(reg32) a, in(reg32) b
            ),
            _ => predicated!(
                wanted,
                "red.global.add.v4.f32 [{0}], {{{1}, {2}, {3}, {4}}}"
                or "red.global.add.f32 [{0}], {1}" "red.global.add.f32 [{0}+4], {2}"
                   "red.global.add.f32 [{0}+8], {3}" "red.global.add.f32 [{0}+12], {4}",
                in(reg64) address, in(reg32) a, in(reg32) b, in(reg32) c, in(reg32) d
            ),
        }
    }
}

/// Adds an `i32` to memory, without waiting.
#[inline(always)]
pub unsafe fn add_integer<T>(address: *mut T, word: u32, wanted: bool) {
    // SAFETY: the caller's promise.
    unsafe { predicated!(wanted, "red.global.add.s32 [{}], {}", in(reg64) address, in(reg32) word) };
}

/// Adds 1 to a counter, which goes from `last` back to 0, and gives what it held. Whoever is counted later sees what
/// this block wrote before the barrier that precedes this.
#[inline(always)]
pub unsafe fn count(counter: *mut u32, last: u32, wanted: bool) -> u32 {
    let mut before = 0;
    // SAFETY: the caller's promise.
    unsafe {
        predicated!(
            wanted, "atom.acq_rel.gpu.global.inc.u32 {}, [{}], {}",
            inout(reg32) before, in(reg64) counter, in(reg32) last
        )
    };
    before
}

#[inline(always)]
pub unsafe fn load_shared(address: u32, bytes: usize) -> [u32; 4] {
    let [a, mut b, mut c, mut d]: [u32; 4];
    [b, c, d] = [0; 3];
    // SAFETY: the caller's promise.
    unsafe {
        match bytes {
            1 => asm!("ld.shared.u8 {}, [{}];", out(reg32) a, in(reg32) address),
            2 => asm!("ld.shared.u16 {}, [{}];", out(reg32) a, in(reg32) address),
            4 => asm!("ld.shared.b32 {}, [{}];", out(reg32) a, in(reg32) address),
            8 => asm!("ld.shared.v2.b32 {{{}, {}}}, [{}];", out(reg32) a, out(reg32) b, in(reg32) address),
            _ => asm!(
                "ld.shared.v4.b32 {{{}, {}, {}, {}}}, [{}];",
                out(reg32) a, out(reg32) b, out(reg32) c, out(reg32) d, in(reg32) address,
            ),
        }
    }
    [a, b, c, d]
}

#[inline(always)]
pub unsafe fn store_shared(address: u32, bytes: usize, [a, b, c, d]: [u32; 4], wanted: bool) {
    // SAFETY: the caller's promise.
    unsafe {
        match bytes {
            1 => predicated!(wanted, "st.shared.u8 [{}], {}", in(reg32) address, in(reg32) a),
            2 => predicated!(wanted, "st.shared.u16 [{}], {}", in(reg32) address, in(reg32) a),
            4 => predicated!(wanted, "st.shared.b32 [{}], {}", in(reg32) address, in(reg32) a),
            8 => predicated!(wanted, "st.shared.v2.b32 [{}], {{{}, {}}}", in(reg32) address, in(reg32) a, in(reg32) b),
            _ => predicated!(
                wanted, "st.shared.v4.b32 [{}], {{{}, {}, {}, {}}}",
                in(reg32) address, in(reg32) a, in(reg32) b, in(reg32) c, in(reg32) d
            ),
        }
    }
}

/// Stores four 8 x 8 matrices of 16-bit elements. Each lane gives the address of one row. The whole warp must call it.
#[inline(always)]
pub unsafe fn store_matrices(address: u32, [a, b, c, d]: [u32; 4], transposed: bool) {
    macro_rules! instruction {
        ($order:literal) => {
            asm!(
                concat!("stmatrix.sync.aligned.x4.m8n8", $order, ".shared.b16 [{}], {{{}, {}, {}, {}}};"),
                in(reg32) address, in(reg32) a, in(reg32) b, in(reg32) c, in(reg32) d,
            )
        };
    }
    // SAFETY: the caller's promise.
    unsafe { if transposed { instruction!(".trans") } else { instruction!("") } }
}

/// Starts to fill 4 or 16 bytes of shared memory: the first `live` from `from`, and the rest with zeros.
/// It takes no cache policy: with one, ptxas 13.0 can emit an illegal instruction.
#[inline(always)]
pub unsafe fn copy_async<T>(to: u32, from: *const T, bytes: u32, live: u32, wanted: bool) {
    // SAFETY: the caller's promise.
    unsafe {
        match bytes {
            4 => {
                predicated!(
                    wanted, "cp.async.ca.shared.global [{}], [{}], 4, {}", in(reg32) to, in(reg64) from, in(reg32) live
                )
            }
            _ => {
                predicated!(
                    wanted, "cp.async.cg.shared.global [{}], [{}], 16, {}", in(reg32) to, in(reg64) from, in(reg32) live
                )
            }
        }
    }
}

/// Waits for this thread's [`copy_async`] calls.
#[inline(always)]
pub fn await_copies() {
    // SAFETY: only waits.
    unsafe { asm!("cp.async.wait_all;") };
}

/// Closes a group of this thread's [`copy_async`] calls.
#[inline(always)]
pub fn commit_copies() {
    // SAFETY: only bookkeeping.
    unsafe { asm!("cp.async.commit_group;") };
}

/// Waits for all but this thread's last `pending` groups, at most 2.
#[inline(always)]
pub fn await_earlier_copies(pending: u32) {
    // SAFETY: only waits.
    unsafe {
        match pending {
            0 => asm!("cp.async.wait_group 0;"),
            1 => asm!("cp.async.wait_group 1;"),
            _ => asm!("cp.async.wait_group 2;"),
        }
    }
}

/// Pulls whole 16-byte units into L2.
#[inline(always)]
pub unsafe fn prefetch_l2<T>(address: *const T, bytes: u32, cache: Cache) {
    // SAFETY: the caller's promise.
    unsafe {
        match policy(cache) {
            None => asm!("cp.async.bulk.prefetch.L2.global [{}], {}; //sm_80:", in(reg64) address, in(reg32) bytes),
            Some(policy) => asm!(
                "cp.async.bulk.prefetch.L2.global.L2::cache_hint [{}], {}, {}; //sm_80:",
                in(reg64) address, in(reg32) bytes, in(reg64) policy,
            ),
        }
    }
}
