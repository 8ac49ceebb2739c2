//! Why a kernel crate did not compile.

use std::io;
use std::path::{Path, PathBuf};

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// The releases of Rust that the kernels are known to build with.
const TESTED_RELEASES: [&str; 2] = ["1.95", "1.96"];

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{0} is not set: call tile_build::compile() from a build script")]
    NotBuildScript(&'static str),
    #[error("a kernel crate needs `tile-dsl` under [dependencies]")]
    NoDsl,
    #[error("a kernel crate must be a library: put its kernels in src/lib.rs")]
    NoLibrary,
    #[error(
        "compiling kernels needs the source of Rust's `core`. Run `rustup component add rust-src`; or, without rustup, \
         `micromamba create -p DIR -c conda-forge --no-deps rust-src={release}` and \
         `export TILE_RUST_SRC=DIR/lib/rustlib/src/rust/library`"
    )]
    NoRustSource { release: String },
    #[error("TILE_RUST_SRC is {0}, which has no core/Cargo.toml: set it to the `library` folder of rust-src")]
    WrongRustSource(PathBuf),
    #[error("`{command}` failed: {message}")]
    Query { command: String, message: String },
    #[error("the kernels did not compile for the GPU; the compiler's output follows")]
    Compile,
    #[error(
        "the kernels did not compile for the GPU; the compiler's output follows. If it does not blame your code, the \
         cause may be Rust {release}: the GPU's build needs unstable features, and is tested with {}",
        TESTED_RELEASES.join(" and ")
    )]
    CompileOnUntested { release: String },
    #[error("cargo compiled the kernels, but did not say where it put them")]
    NoArtifact,
    #[error(transparent)]
    Ptx(#[from] crate::ptx::Error),
    #[error("{path}: {source}")]
    Io { path: PathBuf, source: io::Error },
}

impl Error {
    /// The failure of a build with this release of Rust, such as `1.95.0`.
    pub fn compile(release: String) -> Self {
        let is_tested = TESTED_RELEASES.iter().any(|tested| release.starts_with(&format!("{tested}.")));
        if is_tested { Self::Compile } else { Self::CompileOnUntested { release } }
    }
}

/// Adds the path that an I/O error leaves out.
pub(crate) trait At<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|source| Error::Io { path: path.as_ref().to_owned(), source })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_untested_release_is_suspected() {
        assert!(!Error::compile("1.96.1".to_owned()).to_string().contains("1.96"));
        let message = Error::compile("1.99.0-nightly".to_owned()).to_string();
        assert!(message.contains("Rust 1.99.0-nightly") && message.contains("1.95 and 1.96"), "{message}");
    }
}
