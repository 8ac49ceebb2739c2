//! A GPU variant's entry.

use super::body;
use super::identity::identity;
use crate::kernel::Kernel;
use crate::plan::Variant;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use tile_plan::plan::{Lowering, Role};

pub fn entry(kernel: &Kernel, variant: &Variant) -> TokenStream {
    let name = format_ident!("{}", variant.name);
    let words = kernel.first_word(kernel.parameters.len()) + variant.plan.last_words();
    let alone = |run: TokenStream| {
        let body = body::body(kernel, variant, Role::Consumer);
        (None, quote!(#body ::tile_dsl::lowering::#run::<__Body>(&words);))
    };
    let (maps, code) = match variant.plan.lowering {
        Lowering::Wgmma => {
            let map_words = 16 * variant.maps.len();
            (Some(quote!(_: [u64; #map_words],)), in_two_roles(kernel, variant))
        }
        Lowering::MmaSync => alone(quote!(run_mma_sync)),
        Lowering::Simt | Lowering::Sliced | Lowering::Cpu => alone(quote!(run)),
    };
    // rustc has no way to state targets and launch bounds, so `tile-build` moves them from this comment to the entry.
    let occupancy = variant.hints.occupancy.or(variant.plan.uses_tensor_cores().then_some(1));
    let occupancy = occupancy.map(|blocks| format!(" .minnctapersm {blocks}")).unwrap_or_default();
    let traded = variant.plan.pipeline.registers.is_some();
    let cap = variant.hints.registers.filter(|_| !traded).map(|_| format!(" .maxnreg {}", variant.registers()));
    let cap = cap.unwrap_or_default();
    let targets = Vec::from_iter(variant.architectures.iter().map(|each| each.name())).join(" ");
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
fn in_two_roles(kernel: &Kernel, variant: &Variant) -> TokenStream {
    let (producer, consumer) =
        (body::body(kernel, variant, Role::Producer), body::body(kernel, variant, Role::Consumer));
    // Taking the parameter's address in Rust would copy it to local memory.
    let address = format!("mov.u64 {{0}}, {}_param_0; cvta.param.u64 {{0}}, {{0}};", variant.name);
    quote! {
        let maps: u64;
        ::core::arch::asm!(#address, out(reg64) maps, options(pure, nomem));
        let producer = { #producer __Body };
        let consumer = { #consumer __Body };
        ::tile_dsl::lowering::run_wgmma(producer, consumer, maps, &words);
    }
}
