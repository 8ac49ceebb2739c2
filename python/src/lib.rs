//! `tilegpt._native`. The classes that users see are in the package's Python, with their types and documentation.

mod arguments;
mod batch;
mod error;
mod model;
mod results;
mod stream;

use pyo3::prelude::*;
// Its kernels are found by their listings, so nothing else makes the linker take it.
use training_kernels as _;

/// Adds the training kernels to `module`. That imports PyTorch, and so waits until they are wanted.
#[pyfunction]
fn add_kernels(module: &Bound<'_, PyModule>) -> PyResult<()> {
    tile_python::add_kernels(module, "training_kernels")
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        add_kernels,
        error::{DeviceError, Error},
        model::Model,
    };
}
