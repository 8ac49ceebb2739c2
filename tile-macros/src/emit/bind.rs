//! The expressions that make a body's axes and views from the launch's `words` and the block's `place`.

use super::types::binding_name;
use crate::kernel::Kernel;
use crate::plan::Variant;
use crate::signature::{Access, Kind, Tensor};
use proc_macro2::TokenStream;
use quote::quote;
use tile_plan::plan::{Coverage, Indexing, Side};

/// Statements that put each picked index in `place`. One that is out of range becomes the axis's length.
pub fn picks(kernel: &Kernel) -> TokenStream {
    let picks = kernel.tensors().filter_map(|(place, tensor)| {
        let Access::Pick(axis) = tensor.access else { return None };
        let index = read(kernel, place, tensor);
        Some(quote!(place.tiles[#axis] = #index.cast_unsigned().min(words[#axis] as ::core::primitive::u32);))
    });
    quote!(#(#picks)*)
}

/// An axis's type, and its value. That of a group's members needs the value of the axis that they lie in.
pub fn axis(kernel: &Kernel, place: usize) -> (TokenStream, TokenStream) {
    let given = |access| match kernel.tensor_with(access) {
        None => quote!(::core::option::Option::None),
        Some((place, tensor)) => {
            let (word, value) = (kernel.first_word(place), read(kernel, place, tensor));
            let some = quote!(::core::option::Option::Some(#value));
            if tensor.optional {
                quote!(if words[#word] == 0 { ::core::option::Option::None } else { #some })
            } else {
                some
            }
        }
    };
    let (name, bounds) = (&kernel.axes[place].name, bounds(kernel, place));
    let (live, origin) = (given(Access::Length(place)), given(Access::Origin(place)));
    let members = match kernel.group() {
        Some((of, members)) if of == place => quote!(words[#members]),
        _ => quote!(1),
    };
    match kernel.axes[place].coverage {
        Coverage::Looped => {
            (quote!(::tile_dsl::Walk<#name>), quote!(::tile_dsl::lowering::walk(block, #bounds, #live)))
        }
        Coverage::Member { of } => {
            let of = &kernel.axes[of].name;
            (quote!(::tile_dsl::Group<#of>), quote!(::tile_dsl::lowering::group(#of)))
        }
        _ => (
            quote!(::tile_dsl::Span<#name>),
            quote!(::tile_dsl::lowering::span(place.tiles[#place], #bounds, #members, #live, #origin)),
        ),
    }
}

/// A parameter's type, and its value.
pub fn parameter(kernel: &Kernel, variant: &Variant, place: usize) -> (TokenStream, TokenStream) {
    let word = kernel.first_word(place);
    let tensor = match &kernel.parameters[place].kind {
        Kind::Scalar(ty) => return (quote!(#ty), quote!(::tile_dsl::Scalar::from_word(words[#word]))),
        Kind::Tensor(tensor) => tensor,
    };
    let (rows, columns) = match kernel.tiled(&tensor.axes)[..] {
        [rows, columns] => (Some(rows), Some(columns)),
        [axis] if kernel.axes[axis].side == Some(Side::Rows) => (Some(axis), None),
        [axis] => (None, Some(axis)),
        _ => (None, None),
    };
    let merges = variant.merges_groups(kernel, place);
    let [(row_type, rows), (column_type, columns)] = [rows, columns].map(|axis| match axis {
        Some(axis) if merges && variant.vectors[place] == Some(axis) => {
            let (name, bounds) = (&kernel.axes[axis].name, bounds(kernel, axis));
            (quote!(#name), quote!(::tile_dsl::lowering::Interval::merged(#name, #bounds)))
        }
        _ => dimension(kernel, place, tensor, axis),
    });
    let (binding, outer, remap) =
        (binding_name(kernel, place), outer(kernel, place, tensor), remap(kernel, place, tensor));
    let picked = tensor.axes.iter().map(|&axis| &kernel.axes[axis]).filter(|axis| axis.coverage == Coverage::Indexed);
    let picked = picked.map(|axis| &axis.name);
    let present = quote!(true #(& ::tile_dsl::lowering::is_live(#picked))*);
    let ty = quote!(::tile_dsl::View<'_, #binding, #row_type, #column_type>);
    let view =
        quote!(::tile_dsl::lowering::view(block, words, words[#word], #outer, #present, [#rows, #columns], #remap));
    match tensor.optional {
        true => (quote!(::core::option::Option<#ty>), quote!((words[#word] != 0).then_some(#view))),
        false => (ty, view),
    }
}

fn bounds(kernel: &Kernel, place: usize) -> TokenStream {
    let (axis, bounds) = (&kernel.axes[place], quote!(::tile_dsl::lowering::Bounds));
    match (axis.indexing, axis.segmented, axis.coverage) {
        (Indexing::Paged { size }, ..) => {
            let (_, _, pages) = table(kernel, place, size);
            quote!(#bounds::paged(words[#pages], #size))
        }
        (_, true, Coverage::Grid) => quote!(#bounds::segment(place.tiled)),
        (_, true, _) => quote!(#bounds::segment(place.looped)),
        _ => quote!(#bounds::dense::<Self>(words, #place)),
    }
}

/// The table of a paged axis: its place, itself, and the axis along its rows.
fn table(kernel: &Kernel, axis: usize, size: u32) -> (usize, &Tensor, usize) {
    let (place, table) = kernel.tensor_with(Access::Pages(axis, size)).expect("that is what makes an axis paged");
    (place, table, table.axes[table.axes.len() - 1])
}

/// One of a view's dimensions: its type and its `Interval`.
fn dimension(kernel: &Kernel, place: usize, tensor: &Tensor, axis: Option<usize>) -> (TokenStream, TokenStream) {
    let interval = quote!(::tile_dsl::lowering::Interval);
    let Some(axis) = axis else { return (quote!(::tile_dsl::One), quote!(#interval::ONE)) };
    let (name, bounds, stride) = (&kernel.axes[axis].name, bounds(kernel, axis), stride(kernel, place, tensor, axis));
    let remapped = kernel.axes[axis].indexing != Indexing::Linear;
    match kernel.axes[axis].coverage {
        Coverage::Looped => {
            (quote!(::tile_dsl::All<#name>), quote!(#interval::of_walk(#name, #bounds, #stride, #remapped)))
        }
        _ => (quote!(#name), quote!(#interval::of_span(#name, #bounds, #stride, #remapped))),
    }
}

fn remap(kernel: &Kernel, place: usize, tensor: &Tensor) -> TokenStream {
    let remap = quote!(::tile_dsl::lowering::Remap);
    let found = kernel.tiled(&tensor.axes).into_iter().find_map(|axis| match kernel.axes[axis].indexing {
        Indexing::Linear => None,
        Indexing::Grouped => {
            let (_, members) = kernel.group()?;
            let stride = stride(kernel, place, tensor, members);
            Some(quote!(#remap::grouped(words[#members], #stride)))
        }
        Indexing::Paged { size } => {
            let (place, table, pages) = table(kernel, axis, size);
            let (row, stride) = (address(kernel, place, table), stride(kernel, place, table, pages));
            Some(quote!(#remap::paged(#row, #stride, words[#axis])))
        }
    });
    found.unwrap_or_else(|| quote!(#remap::NONE))
}

/// The block's element of a tensor that bounds or places an axis.
fn read(kernel: &Kernel, place: usize, tensor: &Tensor) -> TokenStream {
    let address = address(kernel, place, tensor);
    quote!(::tile_dsl::lowering::read_index(#address, true))
}

fn address(kernel: &Kernel, place: usize, tensor: &Tensor) -> TokenStream {
    let (word, outer) = (kernel.first_word(place), outer(kernel, place, tensor));
    quote!(::tile_dsl::lowering::select(words[#word], #outer))
}

/// The block's index and the tensor's stride along each of its untiled axes.
fn outer(kernel: &Kernel, place: usize, tensor: &Tensor) -> TokenStream {
    let axes = kernel.untiled(&tensor.axes);
    let strides = axes.iter().map(|&axis| stride(kernel, place, tensor, axis));
    quote!([#((place.tiles[#axes], #strides)),*])
}

/// It is zero along one of a group's two axes that the tensor lacks.
fn stride(kernel: &Kernel, place: usize, tensor: &Tensor, axis: usize) -> TokenStream {
    stride_word(kernel, place, tensor, axis).map_or_else(|| quote!(0), |word| quote!(words[#word]))
}

/// Where a tensor's stride along an axis is among the launch's words.
pub fn stride_word(kernel: &Kernel, place: usize, tensor: &Tensor, axis: usize) -> Option<usize> {
    tensor.axes.iter().position(|&own| own == axis).map(|within| kernel.first_word(place) + 1 + within)
}
