//! Tells a kernel crate's build script where this crate, its macros and its plan are, to compile them for the GPU.

use std::env::{self, VarError};

fn main() -> Result<(), VarError> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::metadata=source={}", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::metadata=macros={}", env::var("DEP_TILE_MACROS_SOURCE")?);
    println!("cargo::metadata=plan={}", env::var("DEP_TILE_PLAN_SOURCE")?);
    Ok(())
}
