//! The `tile_dsl::listing::Listing` from which tools learn of a kernel.

use super::description::is_compiled;
use super::stub::stub;
use crate::facts::Facts;
use crate::kernel::Kernel;
use crate::plan::Variant;
use crate::signature::Kind;
use proc_macro2::TokenStream;
use quote::quote;

/// Goes beside the static `KERNEL`.
pub fn listing(kernel: &Kernel, facts: &Facts, variants: &[Variant]) -> TokenStream {
    let sources = variants.iter().filter(|variant| is_compiled(kernel, variant)).map(|variant| {
        let types = variant.generics.iter().map(|element| element.to_string()).collect::<Vec<_>>().join(", ");
        let (schedule, proposed) = (&variant.schedule, variant.is_proposed);
        quote!(::tile_dsl::listing::Source { types: #types, schedule: #schedule, proposed: #proposed })
    });
    let inputs = kernel.parameters.iter().map(|parameter| match &parameter.kind {
        Kind::Scalar(ty) => quote!(Scalar(::core::any::type_name::<#ty>)),
        Kind::Tensor(tensor) if tensor.optional => quote!(Optional),
        Kind::Tensor(_) => quote!(Tensor),
    });
    let (facts, stub) = (&facts.written, stub(kernel));
    quote! {
        #[::tile_dsl::listing::linkme::distributed_slice(::tile_dsl::listing::LISTINGS)]
        #[linkme(crate = ::tile_dsl::listing::linkme)]
        static LISTING: ::tile_dsl::listing::Listing = ::tile_dsl::listing::Listing {
            kernel: &KERNEL,
            module: ::core::module_path!(),
            stub: #stub,
            inputs: &[#(::tile_dsl::listing::Input::#inputs),*],
            facts: &[#(#facts),*],
            sources: &[#(#sources),*],
        };
    }
}
