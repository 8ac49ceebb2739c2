//! The types that carry a variant's plan into the DSL's generic code: one for each axis and each tensor.

use super::option;
use crate::element::Element;
use crate::kernel::{Coverage, Kernel, Side};
use crate::plan::{Path, Pipeline, Ring, Variant};
use crate::signature::{Access, Tensor};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Ident;

/// Mirrors `tile_dsl::lowering::Role`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Alone,
    Copies,
    Computes,
}

pub fn types(kernel: &Kernel, variant: &Variant, role: Role) -> TokenStream {
    let plan = plan(variant, role);
    let names = kernel.function.sig.generics.type_params().map(|generic| &generic.ident);
    let generics = variant.generics.iter().map(|each| each.name());
    let axes = (0..kernel.axes.len()).map(|place| axis(kernel, variant, role, place));
    let bindings = kernel.tensors().map(|(place, tensor)| binding(kernel, variant, place, tensor));
    quote! {
        const __PLAN: ::tile_dsl::lowering::Plan = #plan;
        #(#[allow(dead_code)] type #names = #generics;)*
        #(#axes)*
        #(#bindings)*
    }
}

/// The type that stands for a tensor parameter. Errors show it, so it has the parameter's name.
pub fn binding_name(kernel: &Kernel, place: usize) -> Ident {
    format_ident!("{}_", kernel.parameters[place].name)
}

fn variant_of(value: impl std::fmt::Debug) -> Ident {
    format_ident!("{}", format!("{value:?}"))
}

fn plan(variant: &Variant, role: Role) -> TokenStream {
    let crate::plan::Layout { run, column_lanes, column_warps, row_warps } = variant.layout;
    let (role, (partials, totals)) = (variant_of(role), variant.scratch);
    let staged = variant.paths.iter().any(|path| matches!(path, Path::Staged { .. }));
    let pipeline = variant.pipeline.as_ref().map_or_else(|| rings(variant), pipeline);
    quote! {
        ::tile_dsl::lowering::Plan {
            role: ::tile_dsl::lowering::Role::#role,
            run: #run,
            column_lanes: #column_lanes,
            column_warps: #column_warps,
            row_warps: #row_warps,
            staged: #staged,
            partials: #partials,
            totals: #totals,
            pipeline: #pipeline,
        }
    }
}

/// All that there is of a pipeline without the copy engine: the depth of the operands' rings, if there are any.
fn rings(variant: &Variant) -> TokenStream {
    let stages = variant.paths.iter().map(|path| if let Path::Buffered(ring) = path { ring.stages } else { 0 });
    let stages = stages.max().unwrap_or(0);
    quote!(::tile_dsl::lowering::Pipeline { stages: #stages, ..::tile_dsl::lowering::Plan::SERIAL.pipeline })
}

fn pipeline(pipeline: &Pipeline) -> TokenStream {
    let Pipeline { stages, stage_bytes, residents, outbox, outbox_depth, barriers, cluster, .. } = pipeline;
    let (maps, order) = (pipeline.maps.len() as u32, variant_of(pipeline.order));
    let registers = option(pipeline.registers.map(|(copying, computing)| quote!((#copying, #computing))));
    quote! {
        ::tile_dsl::lowering::Pipeline {
            stages: #stages,
            stage_bytes: #stage_bytes,
            residents: #residents,
            outbox: #outbox,
            outbox_depth: #outbox_depth,
            barriers: #barriers,
            maps: #maps,
            cluster: #cluster,
            order: ::tile_dsl::lowering::Order::#order,
            registers: #registers,
        }
    }
}

fn axis(kernel: &Kernel, variant: &Variant, role: Role, place: usize) -> TokenStream {
    let crate::kernel::Axis { name, coverage, side, cut } = &kernel.axes[place];
    let (tile, slots) =
        (variant.tiles[place], if role == Role::Copies { 0 } else { variant.slots(kernel, place) as usize });
    let one = quote!(::tile_dsl::One);
    let (rows, columns) = match side {
        Some(Side::Rows) => (quote!(Self), one),
        Some(Side::Columns) => (one, quote!(Self)),
        None => (one.clone(), one),
    };
    let side = variant.side(kernel, place).map_or_else(|| format_ident!("Neither"), variant_of);
    let lie = if side == "Rows" { quote!(Down) } else { quote!(Across) };
    let whole = *coverage == Coverage::Whole;
    let reducible = (*coverage != Coverage::Grid)
        .then(|| quote!(#[diagnostic::do_not_recommend] unsafe impl ::tile_dsl::Reducible for #name {}));
    quote! {
        #[derive(Clone, Copy, Debug)]
        enum #name {}
        unsafe impl ::tile_dsl::Dim for #name {
            type Array<E: Copy> = [E; #slots];
            type Lie = ::tile_dsl::lowering::#lie;
            const SLOTS: usize = #slots;
            const TILE: u32 = #tile;
            const SIDE: ::tile_dsl::lowering::Side = ::tile_dsl::lowering::Side::#side;
            const ID: usize = #place;
            const CUT: bool = #cut;
            const WHOLE: bool = #whole;
            const PLAN: ::tile_dsl::lowering::Plan = __PLAN;
        }
        impl ::tile_dsl::Axis for #name {
            type Rows = #rows;
            type Columns = #columns;
        }
        #reducible
    }
}

fn binding(kernel: &Kernel, variant: &Variant, place: usize, tensor: &Tensor) -> TokenStream {
    let (name, marker, rank) = (binding_name(kernel, place), &tensor.marker, tensor.axes.len());
    let (element, vector) = (variant.elements[place].map(|it| it.dense().name()), option(variant.vectors[place]));
    let sparse = variant.elements[place].is_some_and(Element::is_sparse);
    let (read_back, revisited) = (tensor.access == Access::InOut, kernel.is_looped(tensor));
    let path = match variant.paths[place] {
        Path::Direct => quote!(Direct),
        Path::Staged { offset } => quote!(Staged { offset: #offset }),
        Path::Transposed { offset } => quote!(Transposed { offset: #offset }),
        Path::Streamed { map, multicast } => quote!(Streamed { map: #map, multicast: #multicast }),
        Path::Resident { map, offset, slot } => quote!(Resident { map: #map, offset: #offset, slot: #slot }),
        Path::Posted { map } => quote!(Posted { map: #map }),
        Path::Buffered(Ring { slot, offset, stages, along, backwards }) => {
            let along = option(along);
            let fields = quote!(slot: #slot, offset: #offset, stages: #stages, along: #along, backwards: #backwards);
            quote!(Buffered(::tile_dsl::lowering::Ring { #fields }))
        }
    };
    let cache = match &kernel.parameters[place].name {
        name if variant.hints.stream.contains(name) => quote!(Stream),
        name if variant.hints.keep.contains(name) => quote!(Keep),
        _ => quote!(Normal),
    };
    quote! {
        #[allow(non_camel_case_types, dead_code)]
        enum #name {}
        unsafe impl ::tile_dsl::Parameter for #name {
            type Element = #element;
            type Access = #marker;
            const SPARSE: bool = #sparse;
            const PLAN: ::tile_dsl::lowering::Plan = __PLAN;
            const PATH: ::tile_dsl::lowering::Path = ::tile_dsl::lowering::Path::#path;
            const CACHE: ::tile_dsl::lowering::Cache = ::tile_dsl::lowering::Cache::#cache;
            const RANK: usize = #rank;
            const VECTOR: Option<usize> = #vector;
            const READ_BACK: bool = #read_back;
            const REVISITED: bool = #revisited;
        }
    }
}
