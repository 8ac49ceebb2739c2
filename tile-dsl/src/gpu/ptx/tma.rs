//! The copy engine. A box's corner is its index along each of the map's `rank` dimensions, innermost first.
//!
//! Every function needs the address of a tensor map of that rank, and a whole box of shared memory.

use super::sync::Mbarrier;
use crate::lowering::Cache;
use core::arch::asm;

/// Issues `$head`, the rank, `$middle`, the map with the corner, and `$tail`.
macro_rules! by_rank {
    ($rank:expr, $corner:expr, $head:literal, $middle:expr, $tail:expr, $($operands:tt)*) => {{
        let [a, b, c, d, e] = $corner;
        match $rank {
            2 => asm!(
                concat!($head, "2d", $middle, "[{map}, {{{}, {}}}]", $tail),
                in(reg32) a, in(reg32) b, $($operands)*
            ),
            3 => asm!(
                concat!($head, "3d", $middle, "[{map}, {{{}, {}, {}}}]", $tail),
                in(reg32) a, in(reg32) b, in(reg32) c, $($operands)*
            ),
            4 => asm!(
                concat!($head, "4d", $middle, "[{map}, {{{}, {}, {}, {}}}]", $tail),
                in(reg32) a, in(reg32) b, in(reg32) c, in(reg32) d, $($operands)*
            ),
            _ => asm!(
                concat!($head, "5d", $middle, "[{map}, {{{}, {}, {}, {}, {}}}]", $tail),
                in(reg32) a, in(reg32) b, in(reg32) c, in(reg32) d, in(reg32) e, $($operands)*
            ),
        }
    }};
}

/// Like `by_rank!`, under a cache policy, whose qualifier follows `$form` and whose operand precedes `$end`.
macro_rules! cached_by_rank {
    (
        $cache:expr, $rank:expr, $corner:expr,
        $head:literal, $form:literal, $to:literal, $tail:literal, $end:literal, $($operands:tt)*
    ) => {
        match super::cache::policy($cache) {
            None => by_rank!($rank, $corner, $head, concat!($form, $to), concat!($tail, $end), $($operands)*),
            Some(policy) => by_rank!(
                $rank, $corner, $head, concat!($form, ".L2::cache_hint", $to), concat!($tail, ", {policy}", $end),
                $($operands)*, policy = in(reg64) policy
            ),
        }
    };
}

#[inline(always)]
pub unsafe fn load(to: u32, map: u64, rank: usize, corner: [u32; 5], cache: Cache, done: Mbarrier) {
    // SAFETY: the caller's promise.
    unsafe {
        cached_by_rank!(
            cache, rank, corner, "cp.async.bulk.tensor.", ".shared::cluster.global.mbarrier::complete_tx::bytes",
            " [{to}], ", ", [{done}]", ";", map = in(reg64) map, to = in(reg32) to, done = in(reg32) done.0
        );
    }
}

/// Like [`load`], into the same place in each of the cluster's blocks.
#[inline(always)]
pub unsafe fn multicast(to: u32, map: u64, rank: usize, corner: [u32; 5], cache: Cache, done: Mbarrier, cluster: u32) {
    // SAFETY: the caller's promise.
    unsafe {
        cached_by_rank!(
            cache, rank, corner, "cp.async.bulk.tensor.",
            ".shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster",
            " [{to}], ", ", [{done}], {blocks}", ";",
            map = in(reg64) map, to = in(reg32) to, done = in(reg32) done.0, blocks = in(reg16) (1u16 << cluster) - 1
        );
    }
}

#[inline(always)]
pub unsafe fn store(from: u32, map: u64, rank: usize, corner: [u32; 5], cache: Cache, wanted: bool) {
    // SAFETY: the caller's promise.
    unsafe {
        cached_by_rank!(
            cache, rank, corner, "{{ .reg .pred p; setp.ne.b32 p, {wanted}, 0; @p cp.async.bulk.tensor.",
            ".global.shared::cta.bulk_group", " ", ", [{from}]", "; }}",
            map = in(reg64) map, from = in(reg32) from, wanted = in(reg32) u32::from(wanted)
        );
    }
}

/// Like [`store`], but adds to what is there.
#[inline(always)]
pub unsafe fn add(from: u32, map: u64, rank: usize, corner: [u32; 5], wanted: bool) {
    // SAFETY: the caller's promise.
    unsafe {
        by_rank!(
            rank, corner, "{{ .reg .pred p; setp.ne.b32 p, {wanted}, 0; @p cp.reduce.async.bulk.tensor.",
            ".global.shared::cta.add.bulk_group ", ", [{from}]; }}",
            map = in(reg64) map, from = in(reg32) from, wanted = in(reg32) u32::from(wanted)
        );
    }
}

#[inline(always)]
pub unsafe fn prefetch_map(map: u64) {
    // SAFETY: the caller's promise.
    unsafe { asm!("prefetch.tensormap [{}];", in(reg64) map) };
}

/// Closes a group of this thread's stores.
#[inline(always)]
pub fn commit() {
    // SAFETY: only bookkeeping.
    unsafe { asm!("cp.async.bulk.commit_group;") };
}

/// Waits until all but this thread's last `pending` groups, at most 3, have left shared memory.
#[inline(always)]
pub fn await_stores(pending: u32) {
    // SAFETY: only waits.
    unsafe {
        match pending {
            0 => asm!("cp.async.bulk.wait_group.read 0;"),
            1 => asm!("cp.async.bulk.wait_group.read 1;"),
            2 => asm!("cp.async.bulk.wait_group.read 2;"),
            _ => asm!("cp.async.bulk.wait_group.read 3;"),
        }
    }
}
