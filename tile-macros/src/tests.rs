//! Kernels that the macro must refuse, each with the words that tell the author why.

use proc_macro2::TokenStream;
use quote::quote;

#[test]
fn refusals_name_the_cause() {
    let copy = quote! { fn copy(y: Out<f32, (R, C)>, x: In<f32, (R, C)>) {} };
    let product = quote! {
        fn product(y: Out<f16, (M, N)>, x: In<f16, (M, K)>, w: In<f16, (N, K)>) {
            for k in K.tiles() { matmul(x.at(k), w.at(k).t()); }
        }
    };
    let blocks = quote! {
        fn blocks(y: Out<f32, Q>, x: In<f32, (Q, S)>, table: In<i32, (R, W)>) { S.tiles().in_blocks::<64>(table, Q); }
    };
    let cases = [
        (quote!(tile(Q = 4, S = 48)), blocks.clone(), "both axes' tile sizes, and `S` has 48"),
        (quote!(tile(Q = 128, S = 32)), blocks, "both axes' tile sizes, and `Q` has 128"),
        (quote!(), copy.clone(), "give the tile sizes"),
        (quote!(tile(R = 0, C = 8)), copy.clone(), "from 1 to 65535"),
        (quote!(tile(R = 4, C = 8, D = 2)), copy.clone(), "no parameter has this axis"),
        (quote!(cpu(R = 4, C = 8), gpu(R = 4)), copy.clone(), "no size for axis `C`"),
        (quote!(cpu(R = 4, C = 8), gpu(R = 4, C <= 8)), copy.clone(), "hold the same ones whole"),
        (quote!(gpu(R = 4, C = 8, prefetch = z)), copy.clone(), "no such tensor"),
        (quote!(gpu(R = 4, C = 8, stream = [x, z])), copy.clone(), "no such tensor"),
        (quote!(gpu(R = 4, C = 8, stream = x, keep = x)), copy.clone(), "either streamed or kept"),
        (quote!(gpu(R = 4, C = 8, registers = 256)), copy.clone(), "24 to 255 registers"),
        (quote!(gpu(R = 4, C = 8, stages = 2)), copy, "for kernels that call `mma`"),
        (quote!(tile(C <= 8)), quote! { fn f(x: In<f32, C>) {} }, "needs an `Out`"),
        (quote!(tile(C = 8)), quote! { fn f(y: Out<f64, C>) {} }, "an element is"),
        (quote!(tile(C = 8)), quote! { fn f(y: Out<f32, (R, C)>, z: Out<f32, R>) {} }, "blocks would race"),
        (quote!(gpu(M = 100, N = 64, K = 64)), product.clone(), "64 or 128 rows"),
        (quote!(gpu(M = 64, N = 64, K = 48)), product.clone(), "multiple of 64 columns"),
        (quote!(sm_80(M = 80, N = 64, K = 64)), product.clone(), "an even number of warps"),
        (quote!(sm_80(M = 64, N = 48, K = 64, warps = (2, 2))), product.clone(), "or of 64 in two"),
        (quote!(sm_80(M = 64, N = 64, K = 64, cluster = 2)), product.clone(), "neither `cluster` nor `prefetch`"),
        (quote!(sm_80(M = 128, N = 256, K = 64, stages = 3)), product.clone(), "on sm_80 a block has 101376"),
        (quote!(gpu(M = 128, N = 256, K = 256)), product, "bytes of shared memory"),
        (quote!(types(f32), tile(C = 8), types(i8)), quote! { fn f<T>(y: Out<T, C>) {} }, "schedules of their own"),
        (quote!(tile(C = 8)), quote! { fn f(y: Out<Sparse<i8>, C>) {} }, "only `f16` and `bf16` can be sparse"),
    ];
    assert_refused(cases);
}

#[test]
fn placed_views_and_split_loops_that_could_race_are_refused() {
    let rows = quote!(tile(R = 4, C = 64));
    let with = |more| quote! { fn f(y: Out<f32, R>, x: In<f32, (R, C)>, #more) { C.tiles(); } };
    let linear = |more| {
        quote! { fn f(y: Out<f16, (M, N)>, x: In<f16, (M, K)>, w: In<f16, (N, K)>, #more) { matmul(x, w.t()); } }
    };
    assert_refused([
        (rows.clone(), with(quote!(p: Pages<R, B, 16>)), "may repeat itself"),
        (rows.clone(), with(quote!(p: Pages<C, B, 24>)), "a power of two"),
        (rows.clone(), with(quote!(s: Option<Segments<R, B>>)), "cannot be optional"),
        (rows.clone(), with(quote!(s: Segments<R, B>, t: Segments<R, B>)), "already says this"),
        (rows, with(quote!(z: Out<f32, (E, R)>, e: Pick<E, B>)), "may repeat itself"),
        (quote!(gpu(R = 4, C = 64, split = R)), with(quote!()), "only a looped axis can be split"),
        (quote!(gpu(R = 4, C = 64, split = C)), with(quote!(z: InOut<f32, R>)), "every result is an `Out`"),
        (quote!(gpu(M = 64, N = 64, K = 64, balance = K)), linear(quote!()), "only an axis of the grid"),
        (quote!(gpu(M = 64, N = 64, K = 64, balance = M)), linear(quote!(s: Segments<M, B>)), "no segments"),
        (quote!(gpu(M = 64, N = 64, K = 64, balance = N)), linear(quote!(b: In<i8, N>)), "every eighth index"),
    ]);
}

fn assert_refused(cases: impl IntoIterator<Item = (TokenStream, TokenStream, &'static str)>) {
    for (attribute, function, cause) in cases {
        let message = super::expand(attribute.clone(), function).expect_err(cause).to_string();
        assert!(message.contains(cause), "`{attribute}` gave \"{message}\", not \"{cause}\"");
    }
}

#[test]
fn every_kernel_has_variants_for_both_architectures() {
    let entries = |attribute, function| {
        let code = super::expand(attribute, function).unwrap().to_string();
        let marks = code.split("// tile-entry ").skip(1);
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
    let function = quote! { fn f(y: Out<f32, C>) { apply(|tile| tile); } };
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
