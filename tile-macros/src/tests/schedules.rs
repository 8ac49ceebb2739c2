//! The schedules that the macro chooses by itself.

use crate::attribute::Attribute;
use crate::kernel::{Kernel, Reading};
use crate::plan::Variant;

fn variants(attribute: &str, function: &str) -> Vec<Variant> {
    let attribute: Attribute = syn::parse_str(attribute).unwrap();
    let kernel = Kernel::new(syn::parse_str(function).unwrap(), &attribute, Reading::Literal).unwrap();
    crate::schedules::variants(&kernel, &attribute).unwrap()
}

const MATMUL: &str = "fn f(y: Out<f16, (B, M, N)>, x: In<f16, (B, M, K)>, w: In<f16, (N, K)>) { matmul(x, w.t()); }";
const SOFTMAX: &str = "fn f(y: Out<f32, (R, C)>, x: In<f32, (R, C)>) { x.load().max(C); }";

#[test]
fn a_default_suits_the_part_that_each_axis_plays() {
    let attention =
        "fn f(o: Out<f16, (H, Q, D)>, q: In<f16, (H, Q, D)>, k: In<f16, (H, S, D)>, v: In<f16, (H, S, D)>) {
        for s in S.tiles() { mma(matmul(q, k.at(s).t()).mask(s.up_to(Q), 0.0), v.at(s), sum); }
    }";
    let nearest = "fn f(y: Out<i32, M>, x: In<f16, (M, D)>, c: In<f16, (N, D)>) {
        for n in N.tiles() { matmul(x, c.at(n).t()).argmax(n); }
    }";
    let cases = [
        ("fn f(y: Out<f32, N>, x: In<f32, N>) { x.load(); }", "gpu(N = 2048, warps = (1, 4))"),
        ("fn f(y: Out<f32, (B, R, C)>, x: In<f32, (B, R, C)>) { x.load(); }", "gpu(R = 8, C = 256)"),
        ("fn f(y: Out<f32, (C, R)>, x: In<f32, (R, C)>) { x.load(); }", "gpu(C = 64, R = 64)"),
        ("fn f(y: Out<f32, C>, x: In<f32, (R, C)>) { for r in R.tiles() { x.at(r).load(); } }", "gpu(C = 64, R = 64)"),
        ("fn f(y: Out<f32, (R, C)>, t: In<f32, (V, C)>, i: In<i32, R>) { t.gather(i.load()); }", "gpu(R = 8, C = 256)"),
        ("fn f(y: Out<f32, N>, w: In<f32, (N, K)>, x: In<f32, K>) { w.dot(x.load()); }", "gpu(N = 16, K <= 128)"),
        ("fn f(y: Out<f32, (R, C)>, s: Segments<R, B>, o: Origin<R, B>) {}", "gpu(R = 8, C = 256)"),
        (SOFTMAX, "gpu(R = 16, C <= 128)"),
        (MATMUL, "gpu(M = 128, N = 256, K = 64)"),
        (&MATMUL.replace("f16", "f32"), "gpu(M = 128, N = 256, K = 32)"),
        (attention, "gpu(Q = 128, D <= 64, S = 64)"),
        (nearest, "gpu(M = 128, D <= 64, N = 64)"),
    ];
    for (function, first) in cases {
        let variants = variants("", function);
        assert_eq!(variants[0].schedule, first, "for {function}");
        assert!(variants.iter().any(|variant| !variant.is_for_gpu()), "for {function}");
    }
}

#[test]
fn proposals_are_few_distinct_and_can_be_pasted() {
    for (attribute, function) in [("tune", MATMUL), ("tune", SOFTMAX), ("gpu(R = 4, C <= 1024), tune", SOFTMAX)] {
        let mut proposed = variants(attribute, function);
        proposed.retain(|variant| variant.is_proposed && variant.is_for_gpu());
        assert!((4..=48).contains(&proposed.len()), "{} for {function}", proposed.len());
        for (place, variant) in proposed.iter().enumerate() {
            assert!(proposed[..place].iter().all(|earlier| earlier.name != variant.name));
            assert_eq!(variants(&variant.schedule, function)[0].name, variant.name);
        }
    }
}
