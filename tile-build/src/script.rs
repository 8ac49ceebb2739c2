//! The build script's one call, and the files that it leaves behind.

use std::path::{Path, PathBuf};
use std::{fs, process};

use crate::cargo::variable;
use crate::error::{At, Result};
use crate::kernel_crate::KernelCrate;
use crate::{compiler, ptx};

/// Compiles the calling crate for the GPU, and writes each entry's module to `$OUT_DIR/ptx/NAME.ptx`.
///
/// On failure it reports the cause to cargo and ends the build script.
pub fn compile() {
    if let Err(error) = write_modules() {
        println!("cargo::error={}", error.to_string().replace('\n', " "));
        process::exit(1);
    }
}

fn write_modules() -> Result<()> {
    let out_dir = PathBuf::from(variable("OUT_DIR")?);
    let assembly = compiler::compile(&KernelCrate::current()?, &shared_folder(&out_dir))?;

    let folder = out_dir.join("ptx");
    if folder.exists() {
        fs::remove_dir_all(&folder).at(&folder)?;
    }
    fs::create_dir(&folder).at(&folder)?;
    for module in ptx::split(&assembly.units)? {
        let path = folder.join(module.entry + ".ptx");
        fs::write(&path, &module.text).at(&path)?;
        // This is the copy that programs embed. Unrolled code shrinks to a quarter.
        let path = path.with_extension(module.identity.map_or("lz4".into(), |identity| identity + ".lz4"));
        fs::write(&path, lz4_flex::compress_prepend_size(module.text.as_bytes())).at(&path)?;
    }

    println!("cargo::rerun-if-changed=Cargo.toml");
    for source in assembly.sources {
        println!("cargo::rerun-if-changed={}", source.display());
    }
    Ok(())
}

/// `target/tile-build`, given an `OUT_DIR` under `target/PROFILE/build`.
fn shared_folder(out_dir: &Path) -> PathBuf {
    let build = out_dir.ancestors().find(|folder| folder.ends_with("build"));
    build.and_then(|build| build.ancestors().nth(2)).unwrap_or(out_dir).join("tile-build")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn profiles_share_a_folder() {
        for out_dir in ["/build/target/debug/build/kernels-1/out", "/build/target/release/build/kernels/2/out"] {
            assert_eq!(shared_folder(Path::new(out_dir)), Path::new("/build/target/tile-build"));
        }
    }

    #[test]
    fn an_unknown_layout_stays_inside_out_dir() {
        assert_eq!(shared_folder(Path::new("/sandbox/out")), Path::new("/sandbox/out/tile-build"));
    }
}
