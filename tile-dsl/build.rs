//! Tells a kernel crate's build script where this crate's source is, so that it can be compiled again for the GPU.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::metadata=source={}", env!("CARGO_MANIFEST_DIR"));
}
