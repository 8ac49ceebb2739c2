//! `cust_raw` links `-lcuda`. An empty archive satisfies the linker, and `src/cuda/symbols.rs` supplies the symbols.

use std::{env, error::Error, fs};

fn main() -> Result<(), Box<dyn Error>> {
    let out = env::var("OUT_DIR")?;
    fs::write(format!("{out}/libcuda.a"), "!<arch>\n")?;
    println!("cargo::rustc-link-search=native={out}");
    println!("cargo::rerun-if-changed=build.rs");
    Ok(())
}
