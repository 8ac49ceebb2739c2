//! Writes the code: on the host a launcher that holds the kernel's description, and for the GPU an entry a variant.

mod body;
mod closures;
mod description;
mod entry;
mod identity;
mod listing;
mod loops;
mod types;

use crate::attribute::Target;
use crate::kernel::Kernel;
use crate::plan::Variant;
use crate::signature::{Kind, Parameter};
use proc_macro2::TokenStream;
use quote::quote;

pub fn kernel(kernel: &Kernel, variants: &[Variant]) -> TokenStream {
    let launcher = launcher(kernel, variants);
    let entries =
        variants.iter().filter(|variant| variant.target == Target::Gpu).map(|variant| entry::entry(kernel, variant));
    let (visibility, name) = (&kernel.function.vis, &kernel.function.sig.ident);
    quote! {
        #[cfg(not(target_arch = "nvptx64"))]
        #launcher
        // So that a `use` of the launcher needs no `cfg`.
        #[cfg(target_arch = "nvptx64")]
        #[allow(dead_code)]
        #visibility fn #name() {}
        #(#entries)*
    }
}

fn launcher(kernel: &Kernel, variants: &[Variant]) -> TokenStream {
    let syn::ItemFn { attrs, vis, sig, .. } = &kernel.function;
    let (name, generics, bounds) = (&sig.ident, sig.generics.params.iter(), &sig.generics.where_clause);
    let (inputs, arguments): (Vec<_>, Vec<_>) = kernel.parameters.iter().map(input).unzip();
    let (description, listing) = (description::kernel(kernel, variants), listing::listing(kernel, variants));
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

/// Where parameter `place` starts among the words. One past the last parameter gives their count.
fn first_word(kernel: &Kernel, place: usize) -> usize {
    let words = |parameter: &Parameter| 1 + parameter.tensor().map_or(0, |tensor| tensor.axes.len());
    kernel.axes.len() + kernel.parameters[..place].iter().map(words).sum::<usize>()
}

fn option(value: Option<impl quote::ToTokens>) -> TokenStream {
    value.map_or_else(|| quote!(None), |value| quote!(Some(#value)))
}
