//! `tilegpt kernels` as a user meets it.

use crate::fixtures::program::{Run, tilegpt};

#[test]
fn a_listed_variant_prints_its_ptx() {
    let (listing, _) = tilegpt().args(["kernels", "rms_norm"]).succeeds();
    assert!(listing.lines().all(|line| line.contains("rms_norm")) && listing.contains("cpu("), "{listing}");
    let line = listing.lines().find(|line| line.starts_with("sm_")).expect("a GPU variant");
    let [targets, threads, _, _, _, _, name, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        panic!("too few columns in `{line}`");
    };
    // A module that serves several targets is written for the first.
    let target = targets.split(',').next().expect("a target");
    let (ptx, _) = tilegpt().args(["kernels", "--ptx", name]).succeeds();
    for directive in [format!(".target {target}"), format!(".entry {name}("), format!(".maxntid {threads}")] {
        assert!(ptx.contains(&directive), "no `{directive}` in the PTX");
    }
}

#[test]
fn an_unknown_name_is_refused() {
    tilegpt().args(["kernels", "nothing"]).fails_with(&["`nothing`", "tilegpt kernels"]);
    tilegpt().args(["kernels", "--ptx", "rms_norm<f16>"]).fails_with(&["no GPU variant", "`rms_norm<f16>`"]);
}
