//! Every operation of the DSL, in kernels small enough to check exactly. Their tiles are awkward on purpose: sizes that
//! are no power of two, over several warps. A kernel with a `choice` runs the operation of that number.

mod blocks;
mod elementwise;
mod indexed;
mod products;
mod reductions;
mod vectors;
mod views;

#[cfg(not(target_arch = "nvptx64"))]
pub use {
    blocks::{block_product, block_sums},
    elementwise::{floats, integers},
    indexed::{gather_elements, look_up, scatter_rows, totals},
    products::{cut_product, product, rounded_product, stepwise_product, tile_product},
    reductions::{along_columns, along_rows},
    vectors::narrow_dots,
    views::{add_to, add_transposed, convert, count_up, ragged_sums},
};
