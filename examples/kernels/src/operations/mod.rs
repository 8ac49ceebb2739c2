//! Every operation of the DSL, in kernels small enough to check exactly. Their tiles are awkward on purpose: sizes that
//! are no power of two, over several warps. A kernel with a `choice` runs the operation of that number.

mod added_products;
mod blocks;
mod elementwise;
mod indexed;
mod indirect;
mod moved;
mod packed;
mod placed;
mod placed_products;
mod products;
mod reductions;
mod vectors;
mod views;

#[cfg(not(target_arch = "nvptx64"))]
pub use {
    added_products::{add_both_ways, add_transposed_product, held_product, rows_across, tf32_products},
    blocks::{block_product, block_sums},
    elementwise::{floats, integers},
    indexed::{gather_elements, look_up, scatter_rows, totals},
    indirect::{
        dot_beside_product, first_heads, helper_product, product_in_chain, renamed_operands, renamed_product,
        stated_product, sums_beside_product, transposed_weights,
    },
    moved::{moved, moved_in_pages, moved_in_segments, within_rows},
    packed::{packed_by_dense, packed_dot, widen, widen_transposed},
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
