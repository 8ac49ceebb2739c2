//! A gather of whole rows.

use tile_dsl::{Float, In, Out, kernel};

/// `y[row] = table[indices[row]]`, or zeros for an index out of range.
#[kernel(types(bf16, i8, e4m3), tile(Row = 16, C = 256))]
pub fn gather_rows<T: Float>(y: Out<T, (Row, C)>, table: In<T, (V, C)>, indices: In<i32, Row>) {
    y.store(table.gather(indices.load()));
}
