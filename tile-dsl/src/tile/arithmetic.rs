//! Operators, casts and the usual maths. Integers wrap and division by zero gives 0: dead elements must not panic.

use crate::refusal::require_two_sides;
use crate::{Dim, Join, Tile, math};
use core::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Rem, Shl, Shr, Sub};

macro_rules! operator {
    ($trait:ident, $method:ident, $($element:ty => $apply:expr),*) => {$(
        impl<R: Join<R2>, C: Join<C2>, R2: Dim, C2: Dim> $trait<Tile<R2, C2, $element>> for Tile<R, C, $element> {
            type Output = Tile<R::Joined, C::Joined, $element>;

            #[inline(always)]
            fn $method(self, other: Tile<R2, C2, $element>) -> Self::Output {
                const { require_two_sides::<R::Joined, C::Joined>() };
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

        impl<R: Dim, C: Dim> $trait<Tile<R, C, $element>> for $element {
            type Output = Tile<R, C, $element>;

            #[inline(always)]
            fn $method(self, other: Tile<R, C, $element>) -> Self::Output {
                other.map(|x| $apply(self, x))
            }
        }
    )*};
}

operator!(Add, add, f32 => f32::add, i32 => i32::wrapping_add);
operator!(Sub, sub, f32 => f32::sub, i32 => i32::wrapping_sub);
operator!(Mul, mul, f32 => f32::mul, i32 => i32::wrapping_mul);
operator!(Div, div, i32 => |a: i32, b| if b == 0 { 0 } else { a.wrapping_div(b) });
operator!(Rem, rem, i32 => |a: i32, b| if b == 0 { 0 } else { a.wrapping_rem(b) });
operator!(Shl, shl, i32 => |a: i32, b: i32| a.wrapping_shl(b.cast_unsigned()));
operator!(Shr, shr, i32 => |a: i32, b: i32| a.wrapping_shr(b.cast_unsigned()));
operator!(BitAnd, bitand, i32 => i32::bitand, bool => bool::bitand);
operator!(BitOr, bitor, i32 => i32::bitor, bool => bool::bitor);
operator!(BitXor, bitxor, i32 => i32::bitxor, bool => bool::bitxor);

macro_rules! unary_operator {
    ($trait:ident, $method:ident, $($element:ty => $apply:expr),*) => {$(
        impl<R: Dim, C: Dim> $trait for Tile<R, C, $element> {
            type Output = Self;

            #[inline(always)]
            fn $method(self) -> Self {
                self.map($apply)
            }
        }
    )*};
}

unary_operator!(Neg, neg, f32 => f32::neg, i32 => i32::wrapping_neg);
unary_operator!(Not, not, i32 => i32::not, bool => bool::not);

/// Multiplies by [`math::recip`], which a broadcast divisor pays for once.
impl<R: Join<R2>, C: Join<C2>, R2: Dim, C2: Dim> Div<Tile<R2, C2>> for Tile<R, C> {
    type Output = Tile<R::Joined, C::Joined>;

    #[inline(always)]
    fn div(self, other: Tile<R2, C2>) -> Self::Output {
        const { require_two_sides::<R::Joined, C::Joined>() };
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

/// Multiplies by [`math::recip`].
impl<R: Dim, C: Dim> Div<Tile<R, C>> for f32 {
    type Output = Tile<R, C>;

    #[inline(always)]
    fn div(self, other: Tile<R, C>) -> Tile<R, C> {
        other.map(math::recip).mul(self)
    }
}

impl<R: Dim, C: Dim> Tile<R, C, i32> {
    /// Each element's nearest `f32`.
    #[inline(always)]
    pub fn to_f32(self) -> Tile<R, C> {
        self.map(|x| x as f32)
    }
}

impl<R: Dim, C: Dim> Tile<R, C> {
    /// Each element as Rust's `as` casts it: towards zero, saturating, and 0 for NaN.
    #[inline(always)]
    pub fn to_i32(self) -> Tile<R, C, i32> {
        self.map(|x| x as i32)
    }

    /// [`math::ln`] of each element.
    #[inline(always)]
    pub fn ln(self) -> Self {
        self.map(math::ln)
    }

    /// [`math::sqrt`] of each element.
    #[inline(always)]
    pub fn sqrt(self) -> Self {
        self.map(math::sqrt)
    }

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
