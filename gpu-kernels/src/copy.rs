//! Moves data, and computes nothing.

use tile_dsl::{Element, In, Out, kernel};

/// `y = x`.
#[kernel(types(f16, bf16, i32), tile(Row = 16, C = 128))]
pub fn copy<T: Element>(y: Out<T, (A, B, H, Row, C)>, x: In<T, (A, B, H, Row, C)>) {
    y.store(x.load());
}

/// `y[r] = x[rows[r]]`. A row out of range gives zeros.
#[kernel(types(f32, f16, bf16), gpu(Row = 8, C = 256), cpu(Row = 4, C = 1024))]
pub fn take_rows<T: Element>(y: Out<T, (Row, C)>, x: In<T, (N, C)>, rows: In<i32, Row>) {
    y.store(x.gather(rows.load()));
}

/// `y[r, c] = x[r, columns[c]]`. A column out of range gives zeros.
#[kernel(types(f16, bf16), gpu(Row = 4, C = 256), cpu(Row = 4, C = 1024))]
pub fn take_columns<T: Element>(y: Out<T, (Row, C)>, x: In<T, (Row, N)>, columns: In<i32, C>) {
    y.store(x.gather(columns.load()));
}
