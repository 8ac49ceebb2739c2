//! The kernel with which the launcher copies a view that the tensor cores cannot take to one that they can.
//!
//! Each kernel with products brings its own, so that the runtime needs no compiler for the GPU.

use crate::attribute::Attribute;
use crate::element::ElementName;
use crate::kernel::{Kernel, Reading};
use crate::plan::Variant;
use crate::schedules;
use quote::format_ident;
use syn::{Result, parse_quote};
use tile_plan::ElementType::{Bf16, I8, I32};

/// The copy and its variants, if any of `variants` needs it.
pub fn plan(kernel: &Kernel, variants: &[Variant]) -> Result<Option<(Kernel, Vec<Variant>)>> {
    let moves = |size: usize| {
        let on_cores = variants.iter().filter(|variant| variant.plan.uses_tensor_cores());
        let mut parameters = on_cores.flat_map(|variant| variant.vectors.iter().zip(&variant.elements));
        parameters.any(|(axis, element)| axis.is_some() && element.is_some_and(|it| it.size() == size))
    };
    // Each keeps the bits of any element of its size, or at least that they are NaN.
    let carriers = [I8, Bf16, I32].into_iter().filter(|carrier| moves(carrier.size()));
    let carriers = Vec::from_iter(carriers.map(|carrier| ElementName::of(carrier).name));
    if carriers.is_empty() {
        return Ok(None);
    }
    let own = &kernel.function.sig.ident;
    let name = format_ident!("repack_{own}", span = own.span());
    let attribute: Attribute = parse_quote!(types(#(#carriers),*), gpu(R = 16, K = 64));
    let function = parse_quote! {
        fn #name<T: ::tile_dsl::Element>(
            to: ::tile_dsl::Out<T, (A, B, C, R, K)>,
            from: ::tile_dsl::In<T, (A, B, C, R, K)>,
        ) {
            to.store(from.load());
        }
    };
    let copy = Kernel::new(function, &attribute, Reading::Literal)?;
    let mut variants = schedules::variants(&copy, &attribute)?;
    variants.retain(|variant| variant.is_strided);
    Ok(Some((copy, variants)))
}
