//! Makes a crate of tile kernels a Python module, whose functions take PyTorch's, CuPy's and NumPy's arrays in place.
//!
//! Make the crate a `cdylib` that depends on this one, add one line to it, and run `maturin develop`:
//!
//! ```ignore
//! tile_dsl::python_module!(my_kernels);
//! ```
//!
//! Each kernel becomes a function of the same name and parameters, which returns nothing and writes its outputs. It runs
//! where its arrays are, and on a GPU on their library's current stream. If PyTorch is installed, it is also the custom
//! operator `torch.ops.my_kernels.NAME`, through which `torch.compile` sees it. The repository's `docs/python.md` has the
//! rest, and `examples/pytorch` is a project to copy.

mod array;
mod devices;
mod kernel;
mod module;
mod torch;

#[doc(hidden)]
pub use module::{add_kernels, initialise};

/// What `tile_dsl::python_module!` is on the host.
#[doc(hidden)]
#[macro_export]
macro_rules! export {
    ($name:ident) => {
        const _: () = {
            #[unsafe(export_name = ::core::concat!("PyInit_", ::core::stringify!($name)))]
            unsafe extern "C" fn initialise() -> *mut ::core::ffi::c_void {
                // SAFETY: only Python's import calls a function of this name.
                unsafe { $crate::initialise(::core::module_path!()) }
            }
        };
    };
}
