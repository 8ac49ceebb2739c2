//! The line that makes a kernel crate a Python module.

/// Makes this crate the Python module of this name, with a function for each of its kernels.
///
/// The crate must be a `cdylib`, and depend on `tile-python`, which documents the functions. The GPU's copy of the crate
/// sees nothing of it.
#[macro_export]
macro_rules! python_module {
    ($name:ident) => {
        #[cfg(not(target_arch = "nvptx64"))]
        ::tile_python::export!($name);
    };
}
