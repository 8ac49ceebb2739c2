//! Gathers and atomic additions.

use tile_dsl::{Atomic, Float, In, Out, kernel};

/// `y[r, c] = own[r, indices[r, c]] + shared[indices[r, c]]`.
#[kernel(tile(Row = 3, C = 48))]
pub fn gather_elements(y: Out<i32, (Row, C)>, own: In<i32, (Row, V)>, shared: In<i32, V>, indices: In<i32, (Row, C)>) {
    let indices = indices.load();
    y.store(own.gather(indices) + shared.gather(indices));
}

/// `y[r, c] = table[indices[r, c]]`.
#[kernel(types(i8, e4m3), tile(Row = 3, C = 48))]
pub fn look_up<T: Float>(y: Out<f32, (Row, C)>, table: In<T, V>, indices: In<i32, (Row, C)>) {
    y.store(table.gather(indices.load()));
}

/// Adds each row of `x` to the row of `table` that its index names, and counts the indices.
#[kernel(tile(Row = 6, C <= 96))]
pub fn scatter_rows(table: Atomic<f32, (V, C)>, counts: Atomic<i32, V>, x: In<f32, (Row, C)>, indices: In<i32, Row>) {
    let indices = indices.load();
    table.add_at(indices, x.load(), (Row, C));
    counts.add_at(indices, 1, Row);
}

/// Adds `x + 1` up over the batch, along its rows, along its columns, and along both.
#[kernel(tile(Row = 12, C = 48, warps = (2, 2)))]
pub fn totals(
    elements: Atomic<i32, (Row, C)>,
    columns: Atomic<i32, C>,
    rows: Atomic<i32, Row>,
    matrices: Atomic<i32, B>,
    x: In<i32, (B, Row, C)>,
) {
    let x = x.load() + 1;
    elements.add(x, (Row, C));
    columns.add(x, (Row, C));
    rows.add(x, (Row, C));
    matrices.add(x, (Row, C));
}
