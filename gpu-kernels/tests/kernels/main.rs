//! One table of tests, run on the CPU and on the GPU against plain f64 references.
//!
//! Inputs lie among NaNs, so that a stray read shows. Outputs start as NaN among markers that must survive. Each
//! tolerance is a bound worked out from the rounding of the types involved: see [`bound`].
//!
//! The GPU's half is ignored by default. Run it with `--ignored`; `--skip huge` leaves out 9 GB of tensors.
//! With the `handwritten` feature, it also runs the bf16 cases on the handwritten twins.

mod array;
mod bound;
mod rig;

mod append;
mod argmax;
mod attention;
mod cached_attention;
mod chains;
mod copies;
mod cross_entropy;
mod embedding;
mod gelu;
mod huge;
mod layer_norm;
mod linear;
mod matvec;
mod rms_norm;
mod rotary;
mod sampling;
mod softmax;
mod swiglu;

macro_rules! table {
    (both { $($both:tt)* } gpu { $($gpu:tt)* } twins { $($twins:tt)* }) => {
        mod cpu {
            table!(@tests cpu [] $($both)*);
        }
        mod gpu {
            table!(@tests gpu [#[ignore = "needs a GPU"]] $($both)* $($gpu)*);
        }
        #[cfg(feature = "handwritten")]
        mod twins {
            table!(@tests twins [#[ignore = "needs a Hopper GPU"]] $($twins)*);
        }
    };
    (@tests $device:ident $attributes:tt $($module:ident: $($name:ident),+;)*) => {
        $($(table!(@test $device $attributes $module $name);)+)*
    };
    (@test $device:ident [$($attribute:tt)*] $module:ident $name:ident) => {
        #[test]
        $($attribute)*
        fn $name() -> tile_runtime::Result<()> {
            crate::$module::$name(&mut crate::rig::Rig::$device(stringify!($name)))
        }
    };
}

table! {
    both {
        copies: copies_follow_any_view, huge_allocations_are_refused;
        embedding: embedding_edges, embedding_views, embedding_ids_out_of_range;
        layer_norm: layer_norm_edges, layer_norm_views, layer_norm_large_mean, layer_norm_refuses_long_rows;
        gelu: gelu_edges, gelu_views, gelu_extremes;
        softmax: softmax_edges, softmax_views, softmax_negative_scores, softmax_masked_rows, softmax_refuses_long_rows;
        linear: linear_edges, linear_epilogues, linear_batches, linear_views;
        matvec: matvec_edges, matvec_epilogues, matvec_views, matvec_refuses_long_rows;
        matvec: norm_matvec_edges, norm_matvec_epilogues, norm_matvec_views, norm_matvec_large_mean;
        attention: attention_edges, attention_head_sizes, attention_on_a_cache, attention_masked_rows;
        attention: attention_negative_scores, attention_views, attention_refuses_long_heads;
        cached_attention: cached_attention_edges, cached_attention_head_sizes, cached_attention_full_cache;
        cached_attention: cached_attention_negative_scores, cached_attention_views;
        append: append_edges, append_views;
        argmax: argmax_edges, argmax_negative_scores, argmax_ties_and_nan, argmax_views;
        attention: attention_in_groups;
        gelu: exact_gelu_edges_and_views;
        rms_norm: rms_norm_edges, rms_norm_views, norm_matvec_without_a_shift;
        swiglu: swiglu_edges, swiglu_views, norm_swiglu_edges;
        rotary: rotary_edges, rotary_views, rotary_attention_edges, rotary_attention_views;
        cross_entropy: cross_entropy_edges, cross_entropy_views;
        sampling: penalise_edges, shortlist_edges, sample_cuts_exactly, sample_ties_and_infinities, sampling_views;
        chains: decode_repeats_bit_for_bit, prefill_repeats_bit_for_bit, weights_written_by_an_earlier_launch;
    }
    gpu {
        layer_norm: layer_norm_many_rows;
        gelu: gelu_many_rows;
        softmax: softmax_many_rows;
        linear: linear_large_tiles, linear_large_epilogues;
        matvec: matvec_model_sizes;
        attention: attention_large_tiles, attention_large_on_a_cache;
        cached_attention: cached_attention_large_batch;
        huge: huge_tensors;
    }
    twins {
        layer_norm: layer_norm_edges, layer_norm_views, layer_norm_large_mean, layer_norm_many_rows;
        gelu: gelu_edges, gelu_views, gelu_extremes, gelu_many_rows;
        softmax: softmax_edges, softmax_views, softmax_negative_scores, softmax_masked_rows, softmax_many_rows;
        linear: linear_edges, linear_epilogues, linear_batches, linear_views;
        linear: linear_large_tiles, linear_large_epilogues;
        matvec: matvec_edges, matvec_epilogues, matvec_views, matvec_model_sizes;
        attention: attention_edges, attention_head_sizes, attention_on_a_cache, attention_masked_rows;
        attention: attention_negative_scores, attention_views, attention_large_tiles, attention_large_on_a_cache;
    }
}
