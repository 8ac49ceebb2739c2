//! Plain arrays, for the compiler to vectorise with whatever the target's baseline has.

use core::array;

use super::lanes::Lanes;
use crate::Float;

#[derive(Clone, Copy)]
pub(super) struct Portable([f32; 4]);

impl Lanes for Portable {
    const WIDTH: usize = 4;
    const BLOCK_VECTORS: usize = 2;

    #[inline(always)]
    unsafe fn splat(value: f32) -> Self {
        Self([value; 4])
    }

    #[inline(always)]
    unsafe fn load<T: Float>(from: *const T) -> Self {
        Self(unsafe { from.cast::<[T; 4]>().read() }.map(T::widen))
    }

    #[inline(always)]
    unsafe fn store<T: Float>(self, to: *mut T) {
        unsafe { to.cast::<[T; 4]>().write(self.0.map(T::narrow)) }
    }

    #[inline(always)]
    unsafe fn add(self, other: Self) -> Self {
        Self(array::from_fn(|lane| self.0[lane] + other.0[lane]))
    }

    /// Not fused: without the instruction, that would be a library call.
    #[inline(always)]
    unsafe fn mul_add(self, factor: Self, addend: Self) -> Self {
        Self(array::from_fn(|lane| self.0[lane] * factor.0[lane] + addend.0[lane]))
    }

    #[inline(always)]
    unsafe fn sum(self) -> f32 {
        self.0.iter().sum()
    }

    #[inline(always)]
    unsafe fn interleave(self, other: Self) -> [Self; 2] {
        let (a, b) = (self.0, other.0);
        [Self([a[0], b[0], a[1], b[1]]), Self([a[2], b[2], a[3], b[3]])]
    }
}
