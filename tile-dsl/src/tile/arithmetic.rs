//! Operators and the usual maths. Integers wrap, because dead elements must not panic.

use crate::{Dim, Join, Tile, math};
use core::ops::{Add, Div, Mul, Sub};

macro_rules! operator {
    ($trait:ident, $method:ident, $($element:ty => $apply:expr),*) => {$(
        impl<R: Join<R2>, C: Join<C2>, R2: Dim, C2: Dim> $trait<Tile<R2, C2, $element>> for Tile<R, C, $element> {
            type Output = Tile<R::Joined, C::Joined, $element>;

            #[inline(always)]
            fn $method(self, other: Tile<R2, C2, $element>) -> Self::Output {
                self.zip(other, $apply)
            }
        }

        impl<R: Dim, C: Dim> $trait<$element> for Tile<R, C, $element> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: $element) -> Self {
                self.map(|x| $apply(x, other))
            }
        }
    )*};
}

operator!(Add, add, f32 => f32::add, i32 => i32::wrapping_add);
operator!(Sub, sub, f32 => f32::sub, i32 => i32::wrapping_sub);
operator!(Mul, mul, f32 => f32::mul, i32 => i32::wrapping_mul);

/// Multiplies by [`math::recip`], which a broadcast divisor pays for once.
impl<R: Join<R2>, C: Join<C2>, R2: Dim, C2: Dim> Div<Tile<R2, C2>> for Tile<R, C> {
    type Output = Tile<R::Joined, C::Joined>;

    #[inline(always)]
    fn div(self, other: Tile<R2, C2>) -> Self::Output {
        self.mul(other.map(math::recip))
    }
}

/// Multiplies by [`math::recip`].
impl<R: Dim, C: Dim> Div<f32> for Tile<R, C> {
    type Output = Self;

    #[inline(always)]
    fn div(self, other: f32) -> Self {
        self.mul(math::recip(other))
    }
}

impl<R: Dim, C: Dim> Tile<R, C> {
    /// [`math::exp`] of each element.
    #[inline(always)]
    pub fn exp(self) -> Self {
        self.map(math::exp)
    }

    /// [`math::exp2`] of each element.
    #[inline(always)]
    pub fn exp2(self) -> Self {
        self.map(math::exp2)
    }

    /// [`math::rsqrt`] of each element.
    #[inline(always)]
    pub fn rsqrt(self) -> Self {
        self.map(math::rsqrt)
    }
}
