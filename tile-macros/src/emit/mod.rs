//! Writes the code: on the host a launcher that holds the kernel's description, and for the GPU an entry a variant.

mod bind;
mod body;
mod closures;
mod description;
mod entry;
mod identity;
mod listing;
mod loops;
mod repack;
mod stores;
mod stub;
mod types;

use crate::facts::Facts;
use crate::kernel::Kernel;
use crate::plan::Variant;
use crate::signature::{Kind, Parameter};
use proc_macro2::TokenStream;
use quote::quote;
use std::fmt::Debug;

pub fn kernel(kernel: &Kernel, facts: &Facts, variants: &[Variant]) -> syn::Result<TokenStream> {
    let repack = repack::plan(kernel, variants)?;
    let copies = repack.iter().flat_map(|(kernel, variants)| variants.iter().map(move |variant| (kernel, variant)));
    let entries = variants.iter().map(|variant| (kernel, variant)).chain(copies);
    let entries =
        entries.filter(|(_, variant)| variant.is_for_gpu()).map(|(kernel, variant)| entry::entry(kernel, variant));
    let repack = repack.as_ref().map(|(kernel, variants)| description::kernel(kernel, variants, None));
    let launcher = launcher(kernel, facts, variants, repack);
    let (visibility, name, stub) = (&kernel.function.vis, &kernel.function.sig.ident, stub::stub(kernel));
    let (spelt, meant): (Vec<_>, Vec<_>) = kernel.tensors().map(|(_, tensor)| (&tensor.marker, tensor.meant())).unzip();
    Ok(quote! {
        const _: () = { #(::tile_dsl::lowering::is::<#spelt, #meant>();)* };
        #[cfg(not(target_arch = "nvptx64"))]
        #launcher
        // So that a `use` of the launcher needs no `cfg`.
        #[cfg(target_arch = "nvptx64")]
        #[allow(dead_code)]
        #visibility fn #name() {}
        // `tile-build` gathers these into the crate's Python stub.
        #[cfg(target_arch = "nvptx64")]
        const _: [&str; 2] = ["tile-stub", #stub];
        #(#entries)*
    })
}

fn launcher(kernel: &Kernel, facts: &Facts, variants: &[Variant], repack: Option<TokenStream>) -> TokenStream {
    let syn::ItemFn { attrs, vis, sig, .. } = &kernel.function;
    let (name, generics, bounds) = (&sig.ident, sig.generics.params.iter(), &sig.generics.where_clause);
    let (inputs, arguments): (Vec<_>, Vec<_>) = kernel.parameters.iter().map(input).unzip();
    let (description, listing) =
        (description::kernel(kernel, variants, repack), listing::listing(kernel, facts, variants));
    quote! {
        #(#attrs)*
        #[allow(clippy::too_many_arguments)]
        #vis fn #name<#(#generics,)* Device: ::tile_dsl::launch::Launcher>(
            device: &Device,
            #(#inputs),*
        ) -> ::core::result::Result<(), Device::Error> #bounds {
            static KERNEL: ::tile_dsl::launch::Kernel = #description;
            #listing
            let arguments = [#(#arguments),*];
            // SAFETY: the description and the code come from the same plans.
            unsafe { device.launch(&KERNEL, &arguments) }
        }
    }
}

/// A parameter of the launcher, and the `Argument` that it becomes.
fn input(parameter: &Parameter) -> (TokenStream, TokenStream) {
    let (name, argument) = (&parameter.name, quote!(::tile_dsl::launch::Argument));
    match &parameter.kind {
        Kind::Scalar(ty) => (quote!(#name: #ty), quote!(#argument::Scalar(::tile_dsl::Scalar::to_word(#name)))),
        Kind::Tensor(tensor) => {
            let (element, mutable) = (&tensor.element, tensor.access.mutates().then(|| quote!(mut)));
            let (ty, given) = (
                quote!(&#mutable Device::Tensor<#element>),
                quote!(#argument::Tensor(Device::untyped::<#element>(#name))),
            );
            match tensor.optional {
                true => (quote!(#name: Option<#ty>), quote!(#name.map_or(#argument::Absent, |#name| #given))),
                false => (quote!(#name: #ty), given),
            }
        }
    }
}

/// An expression for a value that is made of `tile-plan`'s types.
fn constant(value: impl Debug) -> TokenStream {
    let expression: TokenStream = format!("{value:?}").parse().expect("`Debug` writes these types as Rust does");
    quote!({
        #[allow(unused_imports)]
        use ::tile_dsl::lowering::names::*;
        #expression
    })
}
