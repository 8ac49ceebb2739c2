//! What the macro makes of kernels.

mod refusals;
mod schedules;

use quote::quote;

pub use refusals::note_refusal;

#[test]
fn every_kernel_has_variants_for_both_architectures() {
    let entries = |attribute, function| {
        let code = super::expand(attribute, function).unwrap().to_string();
        let marks = code.split("// tile-entry ").skip(1).filter(|mark| !mark.starts_with("repack_"));
        marks.map(|marks| marks.split(" .").next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let copy = quote! { fn f(y: Out<f32, (R, C)>, x: Weights<f32, (R, C)>) {} };
    let shared = ["f_r4c8 sm_90a sm_80", "f_r4c8_strided sm_90a sm_80"];
    assert_eq!(entries(quote!(gpu(R = 4, C = 8)), copy.clone()), shared);
    // Hopper stages 128 KB of these weights.
    assert!(
        entries(quote!(gpu(R = 32, C = 1024, warps = (32, 1))), copy)
            .iter()
            .any(|entry| entry.ends_with("_sm80 sm_80"))
    );

    let product = quote! { fn f(y: Out<f16, (M, N)>, x: In<f16, (M, K)>, w: In<f16, (N, K)>) { matmul(x, w.t()); } };
    let by_default = ["f_m128n256k64 sm_90a", "f_m128n192k64 sm_90a", "f_m64n128k64_sm80 sm_80"];
    assert_eq!(entries(quote!(gpu(M = 128, N = [256, 192], K = 64)), product.clone()), by_default);
    let attribute = quote!(gpu(M = 64, N = 64, K = 64), sm_80(M = 32, N = 16, K = 64));
    assert_eq!(entries(attribute, product), ["f_m64n64k64 sm_90a", "f_m32n16k64_sm80 sm_80"]);
}

#[test]
fn only_aligned_tiles_are_fetched_early() {
    let function = quote! { fn f(y: Out<f32, C>, w: Weights<i8, C>) {} };
    let fetches = |attribute| {
        let code = super::expand(attribute, function.clone()).unwrap().to_string();
        code.matches("lowering :: stage").count() + code.matches("lowering :: prefetch").count()
    };
    // The strided variant keeps both calls, which do nothing without a vector axis.
    assert_eq!(fetches(quote!(gpu(C = 32, prefetch = w))), 4);
    assert_eq!(fetches(quote!(gpu(C = 24, prefetch = w))), 2);
}

#[test]
fn closures_are_inlined_on_every_target() {
    let function = quote! { fn f(y: Out<f32, C>) { apply(|tile| tile); let same = |tile| tile; } };
    for attribute in [quote!(cpu(C = 8)), quote!(gpu(C = 32))] {
        let code = super::expand(attribute, function.clone()).unwrap().to_string();
        let marked = code.matches(&quote!(#[inline(always)] |tile|).to_string()).count();
        assert!(marked > 0 && marked == code.matches("| tile |").count(), "a closure may stay a call in {code}");
    }
}

#[test]
fn a_strided_variant_states_an_occupancy_only_if_its_schedule_does() {
    let stated = |attribute| {
        let function = quote! { fn f(y: Out<f32, C>) {} };
        super::expand(attribute, function).unwrap().to_string().matches(".minnctapersm").count()
    };
    assert_eq!(stated(quote!(gpu(C = 32))), 0);
    assert_eq!(stated(quote!(gpu(C = 32, occupancy = 1))), 2);
}
