//! The warp's matrix instruction: 16 x 8 x 16, summed in `f32`. All 32 lanes must call each function.

use crate::{ElementType, Float};
use core::arch::asm;

/// `sum + a * b`. A lane's part of the sum is two adjacent columns of its upper row, then of its lower.
#[inline(always)]
pub fn multiply<T: Float>(a: [u32; 4], b: [u32; 2], mut sum: [f32; 4]) -> [f32; 4] {
    macro_rules! instruction {
        ($type:literal) => {
            asm!(
                concat!(
                    "mma.sync.aligned.m16n8k16.row.col.f32.", $type, ".", $type, ".f32 ",
                    "{{{0}, {1}, {2}, {3}}}, {{{4}, {5}, {6}, {7}}}, {{{8}, {9}}}, {{{0}, {1}, {2}, {3}}};"
                ),
                inout(reg32) sum[0], inout(reg32) sum[1], inout(reg32) sum[2], inout(reg32) sum[3],
                in(reg32) a[0], in(reg32) a[1], in(reg32) a[2], in(reg32) a[3], in(reg32) b[0], in(reg32) b[1],
                options(nomem),
            )
        };
    }
    // SAFETY: registers only.
    unsafe { if T::TYPE == ElementType::F16 { instruction!("f16") } else { instruction!("bf16") } }
    sum
}

/// Loads four 8 x 8 matrices of 16-bit elements from shared memory.
///
/// # Safety
/// Each lane must give the address of a row: 16 aligned bytes.
#[inline(always)]
pub unsafe fn load_matrices(address: u32, transposed: bool) -> [u32; 4] {
    let [a, b, c, d]: [u32; 4];
    macro_rules! instruction {
        ($order:literal) => {
            asm!(
                concat!("ldmatrix.sync.aligned.m8n8.x4", $order, ".shared.b16 {{{}, {}, {}, {}}}, [{}];"),
                out(reg32) a, out(reg32) b, out(reg32) c, out(reg32) d, in(reg32) address,
            )
        };
    }
    // SAFETY: the caller's promise.
    unsafe { if transposed { instruction!(".trans") } else { instruction!("") } }
    [a, b, c, d]
}
