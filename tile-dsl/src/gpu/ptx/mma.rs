//! The warp's matrix instructions: 16 rows by 8 columns. All 32 lanes must call each function.
//!
//! A lane's part of the sum is two adjacent columns of its upper row, then of its lower.

use super::convert::{to_tf32, widen_four};
use crate::{ElementType, Float, e4m3, f16};
use core::arch::asm;

/// `sum + a * b`, along 32 bytes of each side.
#[inline(always)]
pub fn multiply<T: Float>(a: [u32; 4], b: [u32; 2], sum: [u32; 4]) -> [u32; 4] {
    if T::TYPE == ElementType::F32 {
        let (a, b) = ([to_tf32(a[0]), to_tf32(a[1]), to_tf32(a[2]), to_tf32(a[3])], [to_tf32(b[0]), to_tf32(b[1])]);
        return multiply_natively::<T>(a, b, sum);
    }
    if T::TYPE != ElementType::E4m3 {
        return multiply_natively::<T>(a, b, sum);
    }
    // Widening each word's halves apart reorders the summed axis, but alike on both sides.
    let half = |upper, lower, b, sum| {
        let (upper, lower) = (widen_four::<e4m3, f16>(upper), widen_four::<e4m3, f16>(lower));
        multiply_natively::<f16>([upper[0], lower[0], upper[1], lower[1]], widen_four::<e4m3, f16>(b), sum)
    };
    half(a[2], a[3], b[1], half(a[0], a[1], b[0], sum))
}

#[inline(always)]
fn multiply_natively<T: Float>(a: [u32; 4], b: [u32; 2], mut sum: [u32; 4]) -> [u32; 4] {
    macro_rules! instruction {
        ($form:literal) => {
            asm!(
                concat!(
                    "mma.sync.aligned.", $form,
                    " {{{0}, {1}, {2}, {3}}}, {{{4}, {5}, {6}, {7}}}, {{{8}, {9}}}, {{{0}, {1}, {2}, {3}}};"
                ),
                inout(reg32) sum[0], inout(reg32) sum[1], inout(reg32) sum[2], inout(reg32) sum[3],
                in(reg32) a[0], in(reg32) a[1], in(reg32) a[2], in(reg32) a[3], in(reg32) b[0], in(reg32) b[1],
                options(nomem),
            )
        };
    }
    // SAFETY: registers only.
    unsafe {
        match T::TYPE {
            ElementType::F16 => instruction!("m16n8k16.row.col.f32.f16.f16.f32"),
            ElementType::Bf16 => instruction!("m16n8k16.row.col.f32.bf16.bf16.f32"),
            ElementType::F32 => instruction!("m16n8k8.row.col.f32.tf32.tf32.f32"),
            _ => instruction!("m16n8k32.row.col.s32.s8.s8.s32"),
        }
    }
    sum
}

/// Where the values of 32 columns of a 2:4 matrix belong. Two of each four lanes supply their `word`.
#[derive(Clone, Copy)]
pub struct Positions {
    /// Those of 16 columns in the lane's upper row, then in its lower.
    pub word: u32,
    /// Whether lanes 2 and 3 supply it, and not 0 and 1.
    pub later_lanes: bool,
}

/// `sum + a * b`, along 32 indices, of which `a` holds half.
#[inline(always)]
pub fn multiply_sparse<T: Float>(a: [u32; 4], positions: Positions, b: [u32; 4], mut sum: [u32; 4]) -> [u32; 4] {
    macro_rules! instruction {
        ($type:literal $lanes:literal) => {
            asm!(
                concat!(
                    "mma.sp.sync.aligned.m16n8k32.row.col.f32.", $type, ".", $type, ".f32 {{{0}, {1}, {2}, {3}}}, ",
                    "{{{4}, {5}, {6}, {7}}}, {{{8}, {9}, {10}, {11}}}, {{{0}, {1}, {2}, {3}}}, {12}, ", $lanes, ";"
                ),
                inout(reg32) sum[0], inout(reg32) sum[1], inout(reg32) sum[2], inout(reg32) sum[3],
                in(reg32) a[0], in(reg32) a[1], in(reg32) a[2], in(reg32) a[3],
                in(reg32) b[0], in(reg32) b[1], in(reg32) b[2], in(reg32) b[3], in(reg32) positions.word,
                options(nomem),
            )
        };
    }
    // SAFETY: registers only.
    unsafe {
        match (T::TYPE, positions.later_lanes) {
            (ElementType::F16, false) => instruction!("f16" 0),
            (ElementType::F16, true) => instruction!("f16" 1),
            (_, false) => instruction!("bf16" 0),
            (_, true) => instruction!("bf16" 1),
        }
    }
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
