//! Comparisons, and the choices that follow from them.

use super::{Number, Operand};
use crate::refusal::require_two_sides;
use crate::{Dim, Tile};

macro_rules! comparisons {
    ($($name:ident $operator:tt),*) => {
        impl<R: Dim, C: Dim, E: Number> Tile<R, C, E> {$(
            #[doc = concat!("Where `self ", stringify!($operator), " other`, which is a tile or a number.")]
            #[inline(always)]
            pub fn $name<O: Operand<R, C, Element = E>>(self, other: O) -> Tile<O::Rows, O::Columns, bool> {
                const { require_two_sides::<O::Rows, O::Columns>() };
                Tile::from_slots(|row, column| self.slot(row, column) $operator other.element(row, column))
            }
        )*}
    };
}

comparisons!(lt <, le <=, gt >, ge >=, eq ==, ne !=);

impl<R: Dim, C: Dim> Tile<R, C, bool> {
    /// `yes` where this tile is true, and `no` elsewhere. Each is a tile or a number.
    #[inline(always)]
    pub fn select<A: Operand<R, C>, B: Operand<A::Rows, A::Columns, Element = A::Element>>(
        self,
        yes: A,
        no: B,
    ) -> Tile<B::Rows, B::Columns, A::Element> {
        const { require_two_sides::<B::Rows, B::Columns>() };
        self.zip3(yes, no, |condition, yes, no| if condition { yes } else { no })
    }
}
