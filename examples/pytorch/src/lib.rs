//! The kernels. `build.rs` compiles this library a second time for the GPU, where it sees only `core` and `tile_dsl`.
#![no_std]

use tile_dsl::{Float, In, Out, kernel};

tile_dsl::python_module!(my_kernels);

/// Scales each row, of up to 4096 columns, to a length of 1.
#[kernel(tile(Row = 4, C <= 256), tile(Row = 1, C <= 4096))]
pub fn normalise<T: Float>(y: Out<T, (Row, C)>, x: In<T, (Row, C)>, epsilon: f32) {
    let x = x.load();
    y.store(x * ((x * x).sum(C) + epsilon).rsqrt());
}

/// Stores the gradient of `x`, given that of `y`.
#[kernel(tile(Row = 4, C <= 256), tile(Row = 1, C <= 4096))]
pub fn normalise_backward<T: Float>(dx: Out<T, (Row, C)>, dy: In<T, (Row, C)>, x: In<T, (Row, C)>, epsilon: f32) {
    let (x, dy) = (x.load(), dy.load());
    let scale = ((x * x).sum(C) + epsilon).rsqrt();
    dx.store((dy - x * (dy * x).sum(C) * scale * scale) * scale);
}
