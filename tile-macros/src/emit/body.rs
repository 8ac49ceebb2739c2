//! One copy of the author's body, as the type `__Body`, with the prologue that binds its axes and views.

use super::{bind, closures, constant, loops, stores, types};
use crate::kernel::Kernel;
use crate::plan::Variant;
use crate::signature::{Access, Tensor};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Ident;
use tile_plan::plan::{Coverage, Role, Segmentation};

pub fn body(kernel: &Kernel, variant: &Variant, role: Role) -> TokenStream {
    let types = types::types(kernel, variant, role);
    let mut block = (*kernel.function.block).clone();
    closures::inline(&mut block);
    stores::reorder(&mut block);
    if variant.is_for_gpu() {
        loops::specialise(kernel, &mut block);
    }
    let mut grid = kernel.grid();
    if variant.flipped {
        grid.swap(0, 1);
    }
    let grid = grid.into_iter().map(|axis| (axis, variant.tiles[axis])).map(|(axis, tile)| quote!((#axis, #tile)));
    let (group, segments) = (constant(kernel.group()), constant(segmentation(kernel)));

    let mut axes = Vec::from_iter(0..kernel.axes.len());
    axes.sort_by_key(|&axis| matches!(kernel.axes[axis].coverage, Coverage::Member { .. }));
    let axis_names: Vec<&Ident> = axes.iter().map(|&axis| &kernel.axes[axis].name).collect();
    let (axis_types, axis_values): (Vec<_>, Vec<_>) = axes.iter().map(|&axis| bind::axis(kernel, axis)).unzip();
    let seen = |&place: &usize| kernel.parameters[place].tensor().is_none_or(|tensor| tensor.access.is_view());
    let places: Vec<usize> = (0..kernel.parameters.len()).filter(seen).collect();
    let names = places.iter().map(|&place| &kernel.parameters[place].name);
    let locals: Vec<Ident> = places.iter().map(|&place| local(place)).collect();
    let (parameter_types, values): (Vec<_>, Vec<_>) =
        places.iter().map(|&place| bind::parameter(kernel, variant, place)).unzip();
    let picks = bind::picks(kernel);
    let early = kernel.tensors().filter(|_| variant.is_for_gpu()).map(|(place, it)| early(kernel, variant, place, it));
    // No view ends along an untiled axis, so past such an axis's `Length` the body does not run.
    let bounded = kernel.axes.iter().filter(|axis| axis.side.is_none() && axis.cut).map(|axis| &axis.name);
    quote! {
        #types

        #[inline(always)]
        #[allow(clippy::too_many_arguments)]
        fn __author(
            #(#names: #parameter_types,)*
            #(#[allow(non_snake_case, unused_variables)] #axis_names: #axis_types),*
        ) #block

        struct __Body;

        impl ::tile_dsl::lowering::Body for __Body {
            const PLAN: ::tile_dsl::lowering::Plan = __PLAN;
            const GRID: &'static [(usize, u32)] = &[#(#grid),*];
            const GROUP: ::core::option::Option<(usize, usize)> = #group;
            const SEGMENTS: ::core::option::Option<::tile_dsl::lowering::Segmentation> = #segments;

            #[inline(always)]
            #[allow(non_snake_case, unsafe_op_in_unsafe_fn, unused_mut, unused_variables)]
            unsafe fn run(block: &::tile_dsl::lowering::Block, words: &[u64], mut place: ::tile_dsl::lowering::Place) {
                block.begin::<Self>(words, place);
                #picks
                #(let #axis_names: #axis_types = #axis_values;)*
                #(let #locals: #parameter_types = #values;)*
                #(#early)*
                block.await_inputs::<Self>();
                #(if !::tile_dsl::lowering::is_live(#bounded) { return; })*
                __author(#(#locals,)* #(#axis_names),*);
            }
        }
    }
}

fn local(place: usize) -> Ident {
    format_ident!("argument_{place}")
}

fn segmentation(kernel: &Kernel) -> Option<Segmentation> {
    let cut = |coverage| {
        kernel.tensors().find_map(|(place, tensor)| match tensor.access {
            Access::Segments(axis) if kernel.axes[axis].coverage == coverage => Some((axis, kernel.first_word(place))),
            _ => None,
        })
    };
    Some(Segmentation { number: kernel.segment_axis()?, tiled: cut(Coverage::Grid), looped: cut(Coverage::Looped) })
}

/// What a block does with a tensor before the launch ahead of it has ended.
fn early(kernel: &Kernel, variant: &Variant, place: usize, tensor: &Tensor) -> TokenStream {
    if !variant.starts_at_units(kernel, place) {
        return quote!();
    }
    let call = (tensor.access.is_view() && variant.hints.prefetch.contains(&kernel.parameters[place].name))
        .then(|| quote!(::tile_dsl::lowering::prefetch(block, view);));
    let stage = (tensor.access == Access::Weights && !kernel.is_looped(tensor))
        .then(|| quote!(::tile_dsl::lowering::stage(block, view);));
    let local = local(place);
    match (call.is_some() || stage.is_some(), tensor.optional) {
        (false, _) => quote!(),
        (true, true) => quote!(if let ::core::option::Option::Some(view) = &#local { #call #stage }),
        (true, false) => quote!({ let view = &#local; #call #stage }),
    }
}
