//! The live part of a tile.
//!
//! A store knows which elements are live from its view. An addition, a scatter or a merge may take a tile with other
//! axes, so it is told that tile's spans.

use crate::tile::Operand;
use crate::{Axis, Dim, Span, target};

/// The span of a vector's axis, or those of a tile's rows and columns.
#[diagnostic::on_unimplemented(message = "expected the axes of a tile, as in `N` or `(Row, C)`, not `{Self}`")]
pub trait Extent: Copy {
    type Rows: Dim;
    type Columns: Dim;

    /// The live rows and columns.
    fn live(self) -> (u32, u32);

    #[inline(always)]
    fn covers(self, row: usize, column: usize) -> bool {
        let (rows, columns) = self.live();
        (target::offset::<Self::Rows>(row) < rows) & (target::offset::<Self::Columns>(column) < columns)
    }
}

impl<A: Axis> Extent for Span<A> {
    type Rows = A::Rows;
    type Columns = A::Columns;

    #[inline(always)]
    fn live(self) -> (u32, u32) {
        if A::Rows::ID == A::ID { (self.live, 1) } else { (1, self.live) }
    }
}

impl<R: Axis, C: Axis> Extent for (Span<R>, Span<C>) {
    type Rows = R;
    type Columns = C;

    #[inline(always)]
    fn live(self) -> (u32, u32) {
        (self.0.live, self.1.live)
    }
}

/// A number, or a tile that broadcasts to extent `X`.
#[diagnostic::on_unimplemented(message = "`{Self}` does not hold `{E}` along the axes `{X}`")]
pub trait Over<X: Extent, E>: Operand<X::Rows, X::Columns, Rows = X::Rows, Columns = X::Columns, Element = E> {}

impl<X: Extent, E, O> Over<X, E> for O where
    O: Operand<X::Rows, X::Columns, Rows = X::Rows, Columns = X::Columns, Element = E>
{
}
