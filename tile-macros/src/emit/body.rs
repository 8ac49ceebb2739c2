//! One copy of the author's body, as the type `__Body`, with the code that binds its axes and views from the words.

use super::types::{self, Role, binding_name};
use super::{closures, first_word, loops};
use crate::attribute::Target;
use crate::kernel::{Coverage, Kernel, Side};
use crate::plan::Variant;
use crate::signature::{Access, Kind, Tensor};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Ident;

pub fn body(kernel: &Kernel, variant: &Variant, role: Role) -> TokenStream {
    let types = types::types(kernel, variant, role);
    let mut block = (*kernel.function.block).clone();
    closures::inline(&mut block);
    if variant.target == Target::Gpu {
        loops::specialise(kernel, &mut block);
    }
    let mut grid = kernel.grid();
    if variant.flipped {
        grid.swap(0, 1);
    }
    let grid = grid.into_iter().map(|axis| (axis, variant.tiles[axis])).map(|(axis, tile)| quote!((#axis, #tile)));
    let axis_names: Vec<&Ident> = kernel.axes.iter().map(|axis| &axis.name).collect();
    let (axis_types, axis_values): (Vec<_>, Vec<_>) = (0..kernel.axes.len()).map(|place| axis(kernel, place)).unzip();
    let seen = |&place: &usize| kernel.parameters[place].tensor().is_none_or(|tensor| tensor.access.is_view());
    let places: Vec<usize> = (0..kernel.parameters.len()).filter(seen).collect();
    let names = places.iter().map(|&place| &kernel.parameters[place].name);
    let locals: Vec<Ident> = places.iter().map(|&place| local(place)).collect();
    let (parameter_types, values): (Vec<_>, Vec<_>) = places.iter().map(|&place| parameter(kernel, place)).unzip();
    let early = kernel
        .tensors()
        .filter(|_| variant.target == Target::Gpu)
        .map(|(place, tensor)| early(kernel, variant, place, tensor));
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

            #[inline(always)]
            #[allow(non_snake_case, unsafe_op_in_unsafe_fn, unused_variables)]
            unsafe fn run(block: &::tile_dsl::lowering::Block, words: &[u64], place: ::tile_dsl::lowering::Place) {
                #(let #axis_names: #axis_types = #axis_values;)*
                #(let #locals: #parameter_types = #values;)*
                #(#early)*
                block.await_inputs::<Self>();
                __author(#(#locals,)* #(#axis_names),*);
            }
        }
    }
}

fn local(place: usize) -> Ident {
    format_ident!("argument_{place}")
}

/// An axis's value, and its type.
fn axis(kernel: &Kernel, place: usize) -> (TokenStream, TokenStream) {
    let read = |access| match kernel.tensors().find(|(_, tensor)| tensor.access == access) {
        None => quote!(None),
        Some((place, tensor)) => {
            let (word, outer) = (first_word(kernel, place), outer(kernel, place, tensor));
            let value = quote!(::tile_dsl::lowering::read_index(::tile_dsl::lowering::select(words[#word], #outer)));
            if tensor.optional {
                quote!(if words[#word] == 0 { None } else { Some(#value) })
            } else {
                quote!(Some(#value))
            }
        }
    };
    let (name, live, origin) = (&kernel.axes[place].name, read(Access::Length(place)), read(Access::Origin(place)));
    match kernel.axes[place].coverage {
        Coverage::Looped => (quote!(::tile_dsl::Walk<#name>), quote!(::tile_dsl::lowering::walk(words[#place], #live))),
        _ => (
            quote!(::tile_dsl::Span<#name>),
            quote!(::tile_dsl::lowering::span(place[#place], words[#place], #live, #origin)),
        ),
    }
}

/// A parameter's value, and its type.
fn parameter(kernel: &Kernel, place: usize) -> (TokenStream, TokenStream) {
    let word = first_word(kernel, place);
    let tensor = match &kernel.parameters[place].kind {
        Kind::Scalar(ty) => return (quote!(#ty), quote!(::tile_dsl::Scalar::from_word(words[#word]))),
        Kind::Tensor(tensor) => tensor,
    };
    let (rows, columns) = match kernel.tiled(tensor)[..] {
        [rows, columns] => (Some(rows), Some(columns)),
        [axis] if kernel.axes[axis].side == Some(Side::Rows) => (Some(axis), None),
        [axis] => (None, Some(axis)),
        _ => (None, None),
    };
    let [(row_type, rows), (column_type, columns)] = [rows, columns].map(|axis| dimension(kernel, place, tensor, axis));
    let (binding, outer) = (binding_name(kernel, place), outer(kernel, place, tensor));
    let ty = quote!(::tile_dsl::View<'_, #binding, #row_type, #column_type>);
    let view = quote!(::tile_dsl::lowering::view(block, words[#word], #outer, #rows, #columns));
    if tensor.optional { (quote!(Option<#ty>), quote!((words[#word] != 0).then_some(#view))) } else { (ty, view) }
}

/// One of a view's dimensions: its type and its `Reach`.
fn dimension(kernel: &Kernel, place: usize, tensor: &Tensor, axis: Option<usize>) -> (TokenStream, TokenStream) {
    let reach = quote!(::tile_dsl::lowering::Reach);
    let Some(axis) = axis else { return (quote!(::tile_dsl::One), quote!(#reach::ONE)) };
    let (name, stride) = (&kernel.axes[axis].name, stride_word(kernel, place, tensor, axis));
    match kernel.axes[axis].coverage {
        Coverage::Looped => {
            (quote!(::tile_dsl::All<#name>), quote!(#reach::of_walk(#name, words[#axis], words[#stride])))
        }
        _ => (quote!(#name), quote!(#reach::of_span(#name, words[#axis], words[#stride]))),
    }
}

/// The block's index and the tensor's stride along each of its untiled axes.
fn outer(kernel: &Kernel, place: usize, tensor: &Tensor) -> TokenStream {
    let axes = kernel.untiled(tensor);
    let strides = axes.iter().map(|&axis| stride_word(kernel, place, tensor, axis));
    quote!([#((place[#axes], words[#strides])),*])
}

fn stride_word(kernel: &Kernel, place: usize, tensor: &Tensor, axis: usize) -> usize {
    first_word(kernel, place) + 1 + tensor.axes.iter().take_while(|&&other| other != axis).count()
}

/// What a block does with a tensor before the launch ahead of it has ended.
fn early(kernel: &Kernel, variant: &Variant, place: usize, tensor: &Tensor) -> TokenStream {
    if !variant.starts_at_units(kernel, place) {
        return quote!();
    }
    let call = if tensor.access.is_view() && variant.hints.prefetch.contains(&kernel.parameters[place].name) {
        Some(quote!(::tile_dsl::lowering::prefetch(block, view);))
    } else {
        None
    };
    let stage = (tensor.access == Access::Weights && !kernel.is_looped(tensor))
        .then(|| quote!(::tile_dsl::lowering::stage(block, view);));
    let local = local(place);
    match (call.is_some() || stage.is_some(), tensor.optional) {
        (false, _) => quote!(),
        (true, true) => quote!(if let Some(view) = &#local { #call #stage }),
        (true, false) => quote!({ let view = &#local; #call #stage }),
    }
}
