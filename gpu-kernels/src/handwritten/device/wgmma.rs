//! The tensor cores' instructions, on bf16 operands 16 deep, swizzled in rows of 128 bytes.
//!
//! A thread holds `R = N / 2` sums of a 64 x N product. Sum `i` of lane `l` in warp `w` lies in row
//! `16 w + l / 4 + 8 (i / 2 % 2)` and column `8 (i / 4) + 2 (l % 4) + i % 2`.

use core::arch::asm;

use tile_dsl::lowering::seq;

unsafe extern "C" {
    #[link_name = "llvm.nvvm.wgmma.fence.sync.aligned"]
    pub fn fence();
    #[link_name = "llvm.nvvm.wgmma.commit_group.sync.aligned"]
    pub fn commit();
    #[link_name = "llvm.nvvm.wgmma.wait_group.sync.aligned"]
    fn wait_group(pending: u64);
}

/// Waits for all but the last `PENDING` commits.
#[inline(always)]
pub unsafe fn wait<const PENDING: u64>() {
    wait_group(PENDING);
}

/// Keeps LLVM from moving arithmetic on `sums` across a fence or a wait.
#[inline(always)]
pub unsafe fn pin<const R: usize>(sums: &mut [f32; R]) {
    for sum in sums {
        asm!("// {}", inout(reg32) * sum);
    }
}

/// A matrix in shared memory, whose groups of 8 rows lie 1024 bytes apart.
#[derive(Clone, Copy)]
pub struct Operand(u64);

impl Operand {
    /// `box_bytes` separates one box of 64 columns from the next, for a product that spans several.
    #[inline(always)]
    pub fn new(address: u32, box_bytes: u32) -> Self {
        Self(u64::from((address & 0x3ffff) >> 4 | box_bytes >> 4 << 16) | 64 << 32 | 1 << 62)
    }

    #[inline(always)]
    pub fn offset(self, bytes: u32) -> Self {
        Self(self.0 + u64::from(bytes >> 4))
    }
}

macro_rules! wgmma {
    ($n:literal, $count:tt, $sums:ident, $add:ident, $rest:literal, $($operands:tt)*) => {
        seq!(I in 1..$count {
            asm!(
                concat!("{{ .reg .pred p; setp.ne.b32 p, {add}, 0; wgmma.mma_async.sync.aligned.m64n", $n,
                        "k16.f32.bf16.bf16 {{{0}", #(",{", I, "}",)* "}}, ", $rest, "; }}"),
                inout(reg32) *$sums, #(inout(reg32) *$sums.add(I),)* add = in(reg32) u32::from($add), $($operands)*
            )
        })
    };
}

/// Starts `sums = a b^T`, plus `sums` if `add`.
#[inline(always)]
pub unsafe fn multiply<const R: usize>(sums: &mut [f32; R], a: Operand, b: Operand, add: bool) {
    let sums = sums.as_mut_ptr();
    macro_rules! shape {
        ($n:literal, $count:tt) => {
            wgmma!($n, $count, sums, add, "{a}, {b}, p, 1, 1, 0, 0", a = in(reg64) a.0, b = in(reg64) b.0)
        };
    }
    match R {
        64 => shape!(128, 64),
        96 => shape!(192, 96),
        128 => shape!(256, 128),
        _ => unreachable!(),
    }
}

/// Starts `sums += a b`, where `a` is eight sums of an earlier product, packed in pairs.
#[inline(always)]
pub unsafe fn multiply_registers<const R: usize>(sums: &mut [f32; R], a: [u32; 4], b: Operand) {
    let (sums, add) = (sums.as_mut_ptr(), true);
    macro_rules! shape {
        ($n:literal, $count:tt) => {
            wgmma!($n, $count, sums, add, "{{{a0}, {a1}, {a2}, {a3}}}, {b}, p, 1, 1, 1", b = in(reg64) b.0,
                   a0 = in(reg32) a[0], a1 = in(reg32) a[1], a2 = in(reg32) a[2], a3 = in(reg32) a[3])
        };
    }
    match R {
        32 => shape!(64, 32),
        64 => shape!(128, 64),
        _ => unreachable!(),
    }
}
