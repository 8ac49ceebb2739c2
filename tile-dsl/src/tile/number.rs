//! What tiles compute with.

use crate::{Dim, Join, Tile, Value};

/// `f32` or `i32`.
#[diagnostic::on_unimplemented(message = "this needs `f32` or `i32`, not `{Self}`")]
pub trait Number: Value + PartialOrd {
    const ZERO: Self;
    const LOWEST: Self;
    const HIGHEST: Self;

    fn plus(self, other: Self) -> Self;
    fn higher(self, other: Self) -> Self;
    fn lower(self, other: Self) -> Self;
}

/// A tile or a number, as it meets a `Tile<R, C>`.
#[diagnostic::on_unimplemented(message = "`{Self}` is neither a number nor a tile that can meet axes `({R}, {C})`")]
pub trait Operand<R: Dim, C: Dim>: Copy {
    /// The dimensions of the two together.
    type Rows: Dim;
    type Columns: Dim;
    type Element: Copy;

    fn element(&self, row: usize, column: usize) -> Self::Element;
}

impl<R: Join<R2>, C: Join<C2>, R2: Dim, C2: Dim, E: Copy> Operand<R, C> for Tile<R2, C2, E> {
    type Rows = R::Joined;
    type Columns = C::Joined;
    type Element = E;

    #[inline(always)]
    fn element(&self, row: usize, column: usize) -> E {
        self.slot(row, column)
    }
}

macro_rules! number {
    ($type:ident, $zero:expr, $lowest:ident, $highest:ident, $plus:expr) => {
        impl Number for $type {
            const ZERO: Self = $zero;
            const LOWEST: Self = Self::$lowest;
            const HIGHEST: Self = Self::$highest;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }

            #[inline(always)]
            fn higher(self, other: Self) -> Self {
                self.max(other)
            }

            #[inline(always)]
            fn lower(self, other: Self) -> Self {
                self.min(other)
            }
        }

        impl<R: Dim, C: Dim> Operand<R, C> for $type {
            type Rows = R;
            type Columns = C;
            type Element = Self;

            #[inline(always)]
            fn element(&self, _: usize, _: usize) -> Self {
                *self
            }
        }
    };
}

number!(f32, 0.0, NEG_INFINITY, INFINITY, core::ops::Add::add);
number!(i32, 0, MIN, MAX, i32::wrapping_add);
