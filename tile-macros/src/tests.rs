//! Kernels that the macro must refuse, each with the words that tell the author why.

use quote::quote;

#[test]
fn refusals_name_the_cause() {
    let copy = quote! { fn copy(y: Out<f32, (R, C)>, x: In<f32, (R, C)>) {} };
    let product = quote! {
        fn product(y: Out<f16, (M, N)>, x: In<f16, (M, K)>, w: In<f16, (N, K)>) {
            for k in K.tiles() { matmul(x.at(k), w.at(k).t()); }
        }
    };
    let cases = [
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
        (quote!(gpu(M = 128, N = 256, K = 256)), product, "bytes of shared memory"),
    ];
    for (attribute, function, cause) in cases {
        let message = super::expand(attribute.clone(), function).expect_err(cause).to_string();
        assert!(message.contains(cause), "`{attribute}` gave \"{message}\", not \"{cause}\"");
    }
}
