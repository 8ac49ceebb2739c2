//! Every operation of the DSL, in kernels small enough to check exactly. Their tiles are awkward on purpose: sizes that
//! are no power of two, over several warps. A kernel with a `choice` runs the operation of that number.

mod blocks;
mod elementwise;
mod indexed;
mod indirect;
mod placed;
mod placed_products;
mod products;
mod reductions;
mod vectors;
mod views;

#[cfg(not(target_arch = "nvptx64"))]
pub use {
    blocks::{block_product, block_sums},
    elementwise::{floats, integers},
    indexed::{gather_elements, look_up, scatter_rows, totals},
    indirect::{
        dot_beside_product, first_heads, helper_product, product_in_chain, renamed_operands, renamed_product,
        stated_product, sums_beside_product, transposed_weights,
    },
    placed::{
        in_groups, in_segments, paged_sums, picked_dot, segment_scan, segment_sums, split_argmax, store_elements,
        store_rows,
    },
    placed_products::{packed_products, paged_products, picked_product, scattered_product, segmented_product},
    products::{cut_product, product, rounded_product, stepwise_product, tile_product},
    reductions::{along_columns, along_rows},
    vectors::narrow_dots,
    views::{add_to, add_transposed, convert, count_up, ragged_sums},
};
