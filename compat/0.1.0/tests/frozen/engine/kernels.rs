//! `tilegpt kernels` as a user meets it.

use super::fixtures::program::{Run, tilegpt};

/// Neither the listing's columns nor the names are promised, so each word is tried until one is a name.
#[test]
fn a_listed_variant_prints_its_ptx() {
    let (listing, _) = tilegpt().arg("kernels").succeeds();
    let ptx = |word| tilegpt().args(["kernels", "--ptx", word]).output().ok().filter(|output| output.status.success());
    let output = listing.split_whitespace().find_map(ptx).expect("a GPU variant");
    assert!(String::from_utf8(output.stdout).unwrap().contains(".entry "));
}

#[test]
fn an_unknown_name_is_refused() {
    tilegpt().args(["kernels", "nothing"]).fails_with(&["nothing"]);
    tilegpt().args(["kernels", "--ptx", "nothing"]).fails_with(&["nothing"]);
}
