//! The `tile_dsl::launch::Kernel` that a device launches from.

use super::identity::identity;
use super::{body, constant};
use crate::kernel::Kernel;
use crate::plan::{Map, Variant};
use crate::signature::{Access, Parameter};
use proc_macro2::TokenStream;
use quote::quote;
use std::path::PathBuf;
use tile_plan::plan::{self, Lowering, Role};

/// `repack` is the description of the kernel that copies views for this one.
pub fn kernel(kernel: &Kernel, variants: &[Variant], repack: Option<TokenStream>) -> TokenStream {
    let repack = repack.map_or_else(|| quote!(None), |repack| quote!(Some(&#repack)));
    let name = kernel.function.sig.ident.to_string();
    let axes = kernel.axes.iter().map(|axis| {
        let (name, coverage) = (axis.name.to_string(), constant(axis.coverage));
        quote!(::tile_dsl::launch::Axis { name: #name, coverage: #coverage })
    });
    let parameters = kernel.parameters.iter().map(parameter);
    let variants = variants.iter().filter(|each| is_compiled(kernel, each)).map(|each| variant(kernel, each));
    quote! {
        ::tile_dsl::launch::Kernel {
            name: #name,
            axes: &[#(#axes),*],
            parameters: &[#(#parameters),*],
            variants: &[#(#variants),*],
            repack: ::core::option::Option::#repack,
        }
    }
}

fn parameter(parameter: &Parameter) -> TokenStream {
    let (name, axes) = (parameter.name.to_string(), parameter.tensor().into_iter().flat_map(|tensor| &tensor.axes));
    let access = constant(match parameter.tensor().map(|tensor| tensor.access) {
        None => plan::Access::Scalar,
        Some(Access::In) => plan::Access::Read,
        Some(access) if access.mutates() => plan::Access::Write,
        Some(_) => plan::Access::ReadEarly,
    });
    quote!(::tile_dsl::launch::Parameter { name: #name, access: #access, axes: &[#(#axes),*] })
}

fn variant(kernel: &Kernel, variant: &Variant) -> TokenStream {
    let code = if variant.is_for_gpu() {
        gpu_code(kernel, variant)
    } else {
        let body = body::body(kernel, variant, Role::Consumer);
        quote!({ #body ::tile_dsl::launch::Code::Cpu(::tile_dsl::lowering::run::<__Body>) })
    };
    let (elements, tiles, few) = (constant(&variant.elements), &variant.tiles, constant(variant.few));
    quote!(::tile_dsl::launch::Variant { elements: &#elements, tiles: &[#(#tiles),*], few: #few, code: #code })
}

/// False for a GPU variant if `tile-build` has not compiled this kernel, as in a doctest. It then runs on the CPU only.
pub fn is_compiled(kernel: &Kernel, variant: &Variant) -> bool {
    let holds_module = |out_dir| PathBuf::from(out_dir).join(module(kernel, variant)).exists();
    !variant.is_for_gpu() || std::env::var_os("OUT_DIR").is_some_and(holds_module)
}

fn module(kernel: &Kernel, variant: &Variant) -> String {
    format!("ptx/{}.{}.lz4", variant.name, identity(kernel, variant))
}

fn gpu_code(kernel: &Kernel, variant: &Variant) -> TokenStream {
    let (entry, file) = (&variant.name, module(kernel, variant));
    let (threads, shared_bytes, max_blocks) =
        (variant.threads(), variant.shared_bytes, variant.hints.max_blocks.unwrap_or(u32::MAX));
    let (vector_axes, architectures) = (constant(&variant.vectors), constant(variant.architectures));
    let (split, persistent) = (constant(variant.plan.split), persistent(kernel, variant));
    quote! {
        ::tile_dsl::launch::Code::Gpu(::tile_dsl::launch::GpuCode {
            entry: #entry,
            ptx: include_bytes!(concat!(env!("OUT_DIR"), "/", #file)),
            architectures: &#architectures,
            threads: #threads,
            shared_bytes: #shared_bytes,
            vector_axes: &#vector_axes,
            max_blocks: #max_blocks,
            split: #split,
            persistent: #persistent,
        })
    }
}

fn persistent(kernel: &Kernel, variant: &Variant) -> TokenStream {
    if variant.plan.lowering != Lowering::Wgmma {
        return quote!(::core::option::Option::None);
    }
    let ([rows, columns], cluster) = (variant.plane(kernel), variant.plan.pipeline.cluster);
    let (preloads, stages) = (variant.plan.pipeline.preloads, variant.plan.pipeline.stages);
    let (occupancy, balanced) = (variant.hints.occupancy.unwrap_or(1), constant(variant.plan.pipeline.balanced));
    let maps = variant.maps.iter().map(|Map { parameter, axes, rows, grouped, trimmed }| {
        quote!(::tile_dsl::launch::TensorMap {
            parameter: #parameter,
            axes: &[#(#axes),*],
            rows: #rows,
            grouped: #grouped,
            trimmed: #trimmed,
        })
    });
    quote! {
        ::core::option::Option::Some(::tile_dsl::launch::Persistent {
            rows: #rows,
            columns: #columns,
            occupancy: #occupancy,
            stages: #stages,
            cluster: #cluster,
            balanced: #balanced,
            preloads: #preloads,
            maps: &[#(#maps),*],
        })
    }
}
