//! Takes the place of the crate by which `cust`'s build scripts look for a CUDA toolkit, and fail if there is none.

/// Links nothing: `tile-runtime` defines the driver's symbols, and loads the driver at run time.
pub fn include_cuda() {}
