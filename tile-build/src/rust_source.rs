//! Finds the source of `core`, which has to be compiled with the kernels' own flags.

use std::env;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use crate::cargo::{query, variable};
use crate::error::{At, Error, Result};

/// The `library` folder: the sysroot's, or else the one in `TILE_RUST_SRC`.
pub(crate) fn find() -> Result<PathBuf> {
    let rustc = variable("RUSTC")?;
    let sysroot = query(Command::new(&rustc).args(["--print", "sysroot"]))?;
    let component = Path::new(&sysroot).join("lib/rustlib/src/rust/library");
    if holds_core(&component) {
        return Ok(component);
    }
    match env::var_os("TILE_RUST_SRC").filter(|folder| !folder.is_empty()).map(PathBuf::from) {
        Some(folder) if holds_core(&folder) => path::absolute(&folder).at(&folder),
        Some(folder) => Err(Error::WrongRustSource(folder)),
        None => Err(Error::NoRustSource { release: release()? }),
    }
}

/// The compiler's release, such as `1.95.0`.
pub(crate) fn release() -> Result<String> {
    let version = query(Command::new(variable("RUSTC")?).arg("--version"))?;
    Ok(version.split(' ').nth(1).unwrap_or("VERSION").to_owned())
}

fn holds_core(library: &Path) -> bool {
    library.join("core/Cargo.toml").is_file()
}
