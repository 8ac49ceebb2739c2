//! The examples and every operation, against plain references, on each device.
//!
//! Each test draws its shapes, strides, offsets and values from a seed that its name fixes. Every tensor is a view
//! among markers, so a stray read shows in the result, and a stray write in the markers.
//!
//! The GPU's half is ignored by default. Run it with `--ignored`.

mod rig;

mod debugging;
mod elementwise;
mod examples;
mod indexed;
mod normalisation;
mod products;
mod reductions;
mod views;

macro_rules! table {
    ($($module:ident: $($name:ident),+;)*) => {
        mod cpu {$($(
            #[test]
            fn $name() -> tile_runtime::Result<()> {
                crate::$module::$name(&mut crate::rig::Rig::cpu(stringify!($name)))
            }
        )+)*}

        mod gpu {$($(
            #[test]
            #[ignore = "needs a GPU"]
            fn $name() -> tile_runtime::Result<()> {
                crate::$module::$name(&mut crate::rig::Rig::gpu(stringify!($name)))
            }
        )+)*}
    };
}

table! {
    examples: column_sums, cross_entropy, cumulative_sum, histogram, squared_distances, transpose;
    normalisation: welford_layer_norm, layer_norm_backward;
    products: gated_matmul, window_attention, product_tile_sizes, product_of_any_view;
    elementwise: float_operations, functions_at_their_edges, integer_operations;
    reductions: along_columns, along_rows;
    indexed: gather_rows, gather_elements, scatter_rows, atomic_totals;
    views: rank_five_views, awkward_views, broadcast_views, update_in_place, bounds_from_tensors;
}
