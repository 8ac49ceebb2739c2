//! The examples and every operation, against plain references, on each device.
//!
//! Each test draws its shapes, strides, offsets and values from a seed that its name fixes. Every tensor is a view
//! among markers, so a stray read shows in the result, and a stray write in the markers.
//!
//! The GPU's half is ignored by default. Run it with `--ignored`.
//! Its `every_variant_runs` repeats the table with each variant in turn, and fails if one never ran.

mod rig;

mod bad_ptx;
mod blocks;
mod debugging;
mod eight_bit;
mod elementwise;
mod examples;
mod gradients;
mod groups;
mod indexed;
mod indirect;
mod matmuls;
mod normalisation;
mod operands;
mod other_products;
mod packed;
mod packing;
mod pages;
mod picks;
mod products;
mod reductions;
mod scatters;
mod segments;
mod shifts;
mod splits;
mod training;
mod views;

use rig::Rig;
use tile_dsl::{Sparse, bf16, e4m3, f16};

test_rig::table! {
    Rig::new;
    both {
        examples: column_sums, cross_entropy, cumulative_sum, histogram, squared_distances, transpose;
        logits_of_f32 = examples<f32>: cross_entropy_masked_tiles;
        logits_of_bf16 = examples<bf16>: cross_entropy_masked_tiles;
        normalisation: welford_layer_norm, layer_norm_backward;
        elementwise: float_operations, functions_at_their_edges, integer_operations;
        reductions: along_columns, along_rows;
        blocks: block_sums, block_product;

        indexed: gather_elements, scatter_rows, atomic_totals;
        table_of_bf16 = indexed<bf16>: gather_rows;
        table_of_i8 = indexed<i8>: gather_rows;
        table_of_e4m3 = indexed<e4m3>: gather_rows;

        views: broadcast_views, bounds_from_tensors;
        f16_from_f32 = views<f16, f32>: rank_five_views, awkward_views;
        f32_from_i8 = views<f32, i8>: rank_five_views, awkward_views;
        f32_from_e4m3 = views<f32, e4m3>: rank_five_views, awkward_views;
        i8_from_f32 = views<i8, f32>: rank_five_views, awkward_views;
        e4m3_from_f32 = views<e4m3, f32>: rank_five_views, awkward_views;
        i8_from_bf16 = views<i8, bf16>: rank_five_views, awkward_views;
        e4m3_from_i8 = views<e4m3, i8>: rank_five_views, awkward_views;
        transposed_f16 = views<f16>: update_in_place;
        transposed_i8 = views<i8>: update_in_place;
        transposed_e4m3 = views<e4m3>: update_in_place;
        int8 = eight_bit<i8>: loads_every_pattern, stores_the_nearest, accumulates, looks_up;
        fp8 = eight_bit<e4m3>: loads_every_pattern, stores_the_nearest, accumulates, looks_up;
        int8_products = eight_bit<i8>: takes_a_product, takes_a_vector;
        fp8_products = eight_bit<e4m3>: takes_a_product, takes_a_vector;

        products: gated_matmul, window_attention, product_tile_sizes, product_of_any_view;
        matmuls: int8_matmul_is_exact, int8_matmul_of_extremes, fp8_matmul_of_any_size, fp8_matmul_keeps_small_terms;
        packing: packing_refuses_three_in_a_four, packing_checks_shapes, packing_keeps_nine_sixteenths;
        packed: packed_matmul_of_any_size, transposed_loads_widen, packed_shapes_are_checked;
        packed: rounding_is_as_near_as_even_steps, rounding_keeps_zeros_and_damage;
        packed_f16 = packed<f16>: loads_widen, dots_and_products, scales_and_products_are_rounded_once;
        packed_bf16 = packed<bf16>: loads_widen, dots_and_products, scales_and_products_are_rounded_once;
        i8_by_i8 = operands<i32, i8, i8>: layout, every_number, ragged_sizes, cut_by_lengths;
        e4m3_by_e4m3 = operands<f32, e4m3, e4m3>: layout, every_number, ragged_sizes, cut_by_lengths, nan_spreads;
        i8_by_f16 = operands<f32, i8, f16>: layout, every_number, ragged_sizes;
        e4m3_by_bf16 = operands<f32, e4m3, bf16>: layout, every_number, ragged_sizes, cut_by_lengths, nan_spreads;
        f16_by_i8 = operands<f32, f16, i8>: layout, every_number, ragged_sizes;
        f16_by_e4m3 = operands<f32, f16, e4m3>: layout, every_number, ragged_sizes, cut_by_lengths, nan_spreads;
        bf16_by_i8 = operands<f32, bf16, i8>: layout, every_number, ragged_sizes;
        bf16_by_e4m3 = operands<f32, bf16, e4m3>: layout, every_number, ragged_sizes, nan_spreads;
        sparse_by_f16 = operands<f32, Sparse<f16>, f16>: layout, ragged_sizes;
        sparse_by_bf16 = operands<f32, Sparse<bf16>, bf16>: layout, ragged_sizes;
        f16_by_sparse = operands<f32, f16, Sparse<f16>>: layout, ragged_sizes;
        bf16_by_sparse = operands<f32, bf16, Sparse<bf16>>: layout, ragged_sizes;
        tile_by_i8 = operands<i32, i8>: tile_layout, tile_is_rounded;
        tile_by_e4m3 = operands<f32, e4m3>: tile_layout, tile_is_rounded;

        segments: in_segments, segment_sums, long_segment_sums, segment_scan;
        segments: grouped_products, segmented_product, packed_products;
        pages: paged_sums, paged_products;
        picks: picked_dot, picked_product;
        scatters: store_elements, scattered_product;
        rows_of_f16 = scatters<f16>: store_rows;
        rows_of_i8 = scatters<i8>: store_rows;
        rows_of_i32 = scatters<i32>: store_rows;
        groups: in_groups, a_group_must_fit_a_tile, within_rows, quantise_groups;
        groups_of_bf16 = groups<bf16>: group_norm;
        groups_of_f32 = groups<f32>: group_norm;
        splits: split_argmax;

        shifts: moved_in_segments, moved_in_pages, stencil, depthwise_convolution;
        shifts_of_f32 = shifts<f32>: moved, causal_convolution;
        shifts_of_bf16 = shifts<bf16>: causal_convolution;
        shifts_of_f16 = shifts<f16>: moved;
        shifts_of_i8 = shifts<i8>: moved;
        gradients_of_f16 = gradients<f16>: attention, norms, cross_entropy;
        gradients_of_bf16 = gradients<bf16>: attention, norms, cross_entropy;
        gradients_of_f32 = gradients<f32>: norms, cross_entropy;
        training: uniform_noise, discounted_return, updates_in_place, unscheduled_rows;
        other_products: tf32_matmul, tf32_products, narrow_tiles, lora, transposed_left_sides, unscheduled_matmul;
        other_products: add_transposed_product, add_both_ways, rows_across, k_means;

        indirect: product_in_chain, renamed_operands, renamed_product, stated_product;
        indirect: dot_beside_product, sums_beside_product, transposed_weights, first_heads;
        weights_of_f16 = indirect<f16>: helper_product;
        weights_of_i8 = indirect<i8>: helper_product;
    }
    gpu {
        matmuls: int8_matmul_of_many_tiles, fp8_matmul_of_many_tiles;
    }
    unrotated {
        both {}
        gpu {
            bad_ptx: bad_ptx_gives_the_drivers_log_and_leaves_the_device_working;
        }
    }
}
