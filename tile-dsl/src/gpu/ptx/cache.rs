//! Tells L2 how soon to evict what an instruction moves.

use crate::lowering::Cache;
use core::arch::asm;

/// The operand of `.L2::cache_hint`, unless the instruction needs none.
#[inline(always)]
pub(super) fn policy(cache: Cache) -> Option<u64> {
    let policy;
    // SAFETY: registers only.
    unsafe {
        match cache {
            Cache::Normal => return None,
            Cache::Stream => {
                asm!("createpolicy.fractional.L2::evict_first.b64 {};", out(reg64) policy, options(pure, nomem))
            }
            Cache::Keep => {
                asm!("createpolicy.fractional.L2::evict_last.b64 {};", out(reg64) policy, options(pure, nomem))
            }
        }
    }
    Some(policy)
}

/// Like `predicated!`, under a cache policy, whose qualifier goes between `$head` and `$tail`.
macro_rules! cached {
    ($cache:expr, $wanted:expr, $head:literal, $tail:literal, $($operands:tt)*) => {
        match super::cache::policy($cache) {
            None => super::predicated!($wanted, $head $tail, $($operands)*),
            Some(policy) => {
                super::predicated!(
                    $wanted, $head ".L2::cache_hint" $tail ", {policy}", $($operands)*, policy = in(reg64) policy
                )
            }
        }
    };
}
pub(super) use cached;
