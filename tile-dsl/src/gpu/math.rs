//! Maths by single instructions, most of them the special function unit's.

pub(crate) use core::f32::math::{floor, mul_add};

macro_rules! special {
    ($($name:ident $instruction:literal),*) => {$(
        #[inline(always)]
        pub(crate) fn $name(x: f32) -> f32 {
            let y;
            // SAFETY: registers only.
            unsafe {
                core::arch::asm!(concat!($instruction, " {}, {};"), out(reg32) y, in(reg32) x, options(pure, nomem));
            }
            y
        }
    )*};
}

special!(exp2 "ex2.approx.ftz.f32", recip "rcp.approx.ftz.f32", rsqrt "rsqrt.approx.ftz.f32", tanh "tanh.approx.f32");
special!(log2 "lg2.approx.ftz.f32", sqrt "sqrt.approx.ftz.f32");
