//! Each instruction that the lowering uses, wrapped once.
//!
//! `asm!` is not convergent: LLVM may copy it into both arms of a branch. So barriers and shuffles are LLVM's
//! intrinsics, and an instruction that only some threads run keeps its predicate inside the `asm!`.
//!
//! A kernel without products is compiled once for both targets. Where it uses an instruction that only Hopper has, the
//! line ends in `//sm_80:` and what is to replace it there, which may be nothing.

mod cache;
pub(super) mod convert;
pub(super) mod memory;
pub(super) mod mma;
pub(super) mod sync;
pub(super) mod tma;
pub(super) mod wgmma;

use core::arch::{asm, nvptx};

#[inline(always)]
pub(super) fn thread() -> u32 {
    // SAFETY: reads a special register.
    unsafe { nvptx::_thread_idx_x() as u32 }
}

#[inline(always)]
pub(super) fn threads() -> u32 {
    // SAFETY: reads a special register.
    unsafe { nvptx::_block_dim_x() as u32 }
}

#[inline(always)]
pub(super) fn block() -> u32 {
    // SAFETY: reads a special register.
    unsafe { nvptx::_block_idx_x() as u32 }
}

#[inline(always)]
pub(super) fn blocks() -> u32 {
    // SAFETY: reads a special register.
    unsafe { nvptx::_grid_dim_x() as u32 }
}

/// The address of the block's shared memory, a multiple of 1024. `tile-build` declares the symbol.
#[inline(always)]
pub(super) fn shared() -> u32 {
    let address;
    // SAFETY: registers only.
    unsafe { asm!("mov.u32 {}, tile_shared;", out(reg32) address, options(pure, nomem)) };
    address
}

/// Runs an instruction only where `$wanted` holds. Those after `or` replace it on sm_80.
macro_rules! predicated {
    ($wanted:expr, $instruction:literal or $($older:literal)+, $($operands:tt)*) => {
        core::arch::asm!(
            "{{ .reg .pred p; setp.ne.b32 p, {wanted}, 0;",
            concat!("@p ", $instruction, "; //sm_80:", $(" @p ", $older, ";"),+),
            "}}",
            $($operands)*,
            wanted = in(reg32) u32::from($wanted),
        )
    };
    ($wanted:expr, $($instruction:literal)+, $($operands:tt)*) => {
        core::arch::asm!(
            concat!("{{ .reg .pred p; setp.ne.b32 p, {wanted}, 0; @p ", $($instruction,)+ "; }}"),
            $($operands)*,
            wanted = in(reg32) u32::from($wanted),
        )
    };
}
use predicated;
