//! A GPU variant's entry.

use super::identity::identity;
use super::types::Role;
use super::{body, first_word};
use crate::kernel::Kernel;
use crate::plan::{Architectures, Variant};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

pub fn entry(kernel: &Kernel, variant: &Variant) -> TokenStream {
    let (name, words) = (format_ident!("{}", variant.name), first_word(kernel, kernel.parameters.len()));
    let (maps, code) = match &variant.pipeline {
        None if kernel.uses_tensor_cores() => {
            let body = body::body(kernel, variant, Role::Computes);
            (None, quote!(#body ::tile_dsl::lowering::run_buffered::<__Body>(&words);))
        }
        None => {
            let body = body::body(kernel, variant, Role::Alone);
            (None, quote!(#body ::tile_dsl::lowering::run::<__Body>(&words);))
        }
        Some(pipeline) => {
            let map_words = 16 * pipeline.maps.len();
            (Some(quote!(_: [u64; #map_words],)), persistent(kernel, variant))
        }
    };
    // rustc has no way to state targets and launch bounds, so `tile-build` copies them from this comment into the
    // entry.
    let occupancy = variant.hints.occupancy.or(kernel.uses_tensor_cores().then_some(1));
    let occupancy = occupancy.map(|blocks| format!(" .minnctapersm {blocks}")).unwrap_or_default();
    let traded = variant.pipeline.as_ref().is_some_and(|pipeline| pipeline.registers.is_some());
    let cap = variant.hints.registers.filter(|_| !traded).map(|_| format!(" .maxnreg {}", variant.registers()));
    let cap = cap.unwrap_or_default();
    let targets = match variant.architectures {
        Architectures::Hopper => "sm_90a",
        Architectures::Sm80 => "sm_80",
        Architectures::Both => "sm_90a sm_80",
    };
    let (threads, identity) = (variant.threads(), identity(kernel, variant));
    let bounds = format!("// tile-entry {name} {targets} .maxntid {threads}{occupancy}{cap} #{identity}");
    let (generics, entry) = (&kernel.function.sig.generics, &variant.name);
    quote! {
        #[cfg(target_arch = "nvptx64")]
        ::core::arch::global_asm!(#bounds);

        #[cfg(target_arch = "nvptx64")]
        // `tile-build` sets this for the entries whose modules it already has.
        #[cfg(not(tile_cached = #entry))]
        #[unsafe(no_mangle)]
        #[allow(improper_ctypes_definitions, improper_gpu_kernel_arg, unsafe_op_in_unsafe_fn, unknown_lints)]
        unsafe extern "ptx-kernel" fn #name(#maps words: [u64; #words]) {
            #[allow(clippy::extra_unused_type_parameters)]
            fn _uses_the_bounds #generics() {}
            { #code }
        }
    }
}

/// Each role's body goes in a block of its own, because both use the author's names for different types.
fn persistent(kernel: &Kernel, variant: &Variant) -> TokenStream {
    let (copies, computes) = (body::body(kernel, variant, Role::Copies), body::body(kernel, variant, Role::Computes));
    // Taking the parameter's address in Rust would copy it to local memory.
    let address = format!("mov.u64 {{0}}, {}_param_0; cvta.param.u64 {{0}}, {{0}};", variant.name);
    quote! {
        let maps: u64;
        ::core::arch::asm!(#address, out(reg64) maps, options(pure, nomem));
        let copies = { #copies __Body };
        let computes = { #computes __Body };
        ::tile_dsl::lowering::run_persistent(copies, computes, maps, &words);
    }
}
