//! Fills a module with a function for each of a crate's kernels.

use std::ffi::{CString, c_void};
use std::sync::OnceLock;

use pyo3::exceptions::PyImportError;
use pyo3::prelude::*;
use tile_dsl::listing::LISTINGS;

use crate::kernel::Kernel;

/// The kernel crate whose library this is linked into.
static KERNEL_CRATE: OnceLock<&str> = OnceLock::new();

/// Python names a module as it was imported, so this one definition serves every kernel crate.
#[pymodule]
fn tile_kernels(module: &Bound<'_, PyModule>) -> PyResult<()> {
    add_kernels(module, KERNEL_CRATE.get().unwrap_or(&""))
}

/// The module's definition, given the path of any Rust module in the kernel crate.
///
/// # Safety
/// Python's import must be the caller.
pub unsafe fn initialise(path: &'static str) -> *mut c_void {
    unsafe extern "C" {
        fn PyInit_tile_kernels() -> *mut c_void;
    }
    KERNEL_CRATE.get_or_init(|| crate_of(path));
    // SAFETY: the caller's promise.
    unsafe { PyInit_tile_kernels() }
}

/// Adds the kernels of the crate with this name. Their operators' namespace is the module's outermost package.
pub fn add_kernels(module: &Bound<'_, PyModule>, kernel_crate: &str) -> PyResult<()> {
    let source = CString::new(include_str!("function.py"))?;
    let define = PyModule::from_code(module.py(), &source, c"tile_function.py", c"tile_function")?.getattr("define")?;
    for listing in LISTINGS.iter().filter(|listing| crate_of(listing.module) == kernel_crate) {
        let kernel = Kernel::new(listing);
        let function = define.call1((module, listing.stub, kernel.schema_types(), kernel))?;
        let name: String = function.getattr("__name__")?.extract()?;
        if module.hasattr(&name)? {
            return Err(PyImportError::new_err(format!(
                "two kernels of {kernel_crate} are named `{name}`: rename one"
            )));
        }
        module.add(name, function)?;
    }
    Ok(())
}

fn crate_of(path: &str) -> &str {
    path.split_once("::").map_or(path, |(name, _)| name)
}
