//! The `tile_dsl::launch::Kernel` that a device launches from.

use super::identity::identity;
use super::{body, option, types};
use crate::attribute::Target;
use crate::kernel::{Coverage, Kernel};
use crate::plan::{Architectures, Pipeline, Variant};
use crate::signature::{Access, Parameter};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use std::path::PathBuf;

pub fn kernel(kernel: &Kernel, variants: &[Variant]) -> TokenStream {
    let name = kernel.function.sig.ident.to_string();
    let axes = kernel.axes.iter().map(|axis| {
        let name = axis.name.to_string();
        let coverage = match axis.coverage {
            Coverage::Grid => quote!(Grid),
            Coverage::Looped => quote!(Looped),
            Coverage::Whole => quote!(Whole),
        };
        quote!(::tile_dsl::launch::Axis { name: #name, coverage: ::tile_dsl::launch::Coverage::#coverage })
    });
    let parameters = kernel.parameters.iter().map(parameter);
    let variants = variants.iter().filter(|each| is_compiled(kernel, each)).map(|each| variant(kernel, each));
    quote! {
        ::tile_dsl::launch::Kernel {
            name: #name,
            axes: &[#(#axes),*],
            parameters: &[#(#parameters),*],
            variants: &[#(#variants),*],
        }
    }
}

fn parameter(parameter: &Parameter) -> TokenStream {
    let (name, axes) = (parameter.name.to_string(), parameter.tensor().into_iter().flat_map(|tensor| &tensor.axes));
    let access = match parameter.tensor().map(|tensor| tensor.access) {
        None => quote!(Scalar),
        Some(Access::In) => quote!(Read),
        Some(Access::Weights | Access::Origin(_) | Access::Length(_)) => quote!(ReadEarly),
        Some(Access::Out | Access::InOut | Access::Atomic) => quote!(Write),
    };
    quote! {
        ::tile_dsl::launch::Parameter { name: #name, access: ::tile_dsl::launch::Access::#access, axes: &[#(#axes),*] }
    }
}

fn variant(kernel: &Kernel, variant: &Variant) -> TokenStream {
    let code = match variant.target {
        Target::Cpu => {
            let body = body::body(kernel, variant, types::Role::Alone);
            quote!({ #body ::tile_dsl::launch::Code::Cpu(::tile_dsl::lowering::run::<__Body>) })
        }
        Target::Gpu => gpu_code(kernel, variant),
    };
    let named = |element| format_ident!("{}", format!("{element:?}"));
    let elements = variant
        .elements
        .iter()
        .map(|element| option(element.map(named).map(|name| quote!(::tile_dsl::ElementType::#name))));
    let tiles = &variant.tiles;
    quote!(::tile_dsl::launch::Variant { elements: &[#(#elements),*], tiles: &[#(#tiles),*], code: #code })
}

/// False for a GPU variant if `tile-build` has not compiled this kernel, as in a doctest. It then runs on the CPU only.
pub fn is_compiled(kernel: &Kernel, variant: &Variant) -> bool {
    let holds_module = |out_dir| PathBuf::from(out_dir).join(module(kernel, variant)).exists();
    variant.target == Target::Cpu || std::env::var_os("OUT_DIR").is_some_and(holds_module)
}

fn module(kernel: &Kernel, variant: &Variant) -> String {
    format!("ptx/{}.{}.lz4", variant.name, identity(kernel, variant))
}

fn gpu_code(kernel: &Kernel, variant: &Variant) -> TokenStream {
    let (entry, file) = (&variant.name, module(kernel, variant));
    let (threads, shared_bytes, max_blocks) =
        (variant.threads(), variant.shared_bytes, variant.hints.max_blocks.unwrap_or(u32::MAX));
    let vector_axes = variant.vectors.iter().map(|&axis| option(axis));
    let architectures = match variant.architectures {
        Architectures::Hopper => vec![quote!(Sm90a)],
        Architectures::Sm80 => vec![quote!(Sm80)],
        Architectures::Both => vec![quote!(Sm90a), quote!(Sm80)],
    };
    let persistent =
        option(variant.pipeline.as_ref().map(|pipeline| persistent(pipeline, variant.hints.occupancy.unwrap_or(1))));
    quote! {
        ::tile_dsl::launch::Code::Gpu(::tile_dsl::launch::GpuCode {
            entry: #entry,
            ptx: include_bytes!(concat!(env!("OUT_DIR"), "/", #file)),
            architectures: &[#(::tile_dsl::launch::Architecture::#architectures),*],
            threads: #threads,
            shared_bytes: #shared_bytes,
            vector_axes: &[#(#vector_axes),*],
            max_blocks: #max_blocks,
            persistent: #persistent,
        })
    }
}

fn persistent(Pipeline { rows, columns, cluster, maps, .. }: &Pipeline, occupancy: u32) -> TokenStream {
    let maps = maps.iter().map(|map| {
        let (parameter, axes, rows) = (map.parameter, &map.axes, map.rows);
        quote!(::tile_dsl::launch::TensorMap { parameter: #parameter, axes: &[#(#axes),*], rows: #rows })
    });
    quote! {
        ::tile_dsl::launch::Persistent {
            rows: #rows,
            columns: #columns,
            occupancy: #occupancy,
            cluster: #cluster,
            maps: &[#(#maps),*],
        }
    }
}
