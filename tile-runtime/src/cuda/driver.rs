//! Binds the CUDA driver at run time.

use std::{
    ffi::{CStr, c_char, c_int, c_uint, c_void},
    ptr,
    sync::{OnceLock, atomic::Ordering},
};

use cust::{error::CudaError, sys};
use libloading::Library;

use super::{launch::Config, symbols::FORWARDED, tensor_map::Descriptor};
use crate::{Error, Result};

/// CUDA 12.2, the first to read PTX 8.2.
const OLDEST_VERSION: c_int = 12_020;

/// The loaded driver, with the calls that are newer than `cust`'s bindings.
pub struct Driver {
    /// The CUDA version, as 1000 * major + 10 * minor.
    pub version: c_int,
    /// `cuInit`.
    pub init: extern "C" fn(c_uint) -> c_int,
    /// `cuLaunchKernelEx`.
    pub launch: unsafe extern "C" fn(*const Config, sys::CUfunction, *mut *mut c_void, *mut *mut c_void) -> c_int,
    /// `cuOccupancyMaxActiveClusters`.
    pub active_clusters: unsafe extern "C" fn(*mut c_int, sys::CUfunction, *const Config) -> c_int,
    /// `cuTensorMapEncodeTiled`.
    pub encode_tiled: EncodeTiled,
    /// `cuLibraryLoadData`.
    pub load_library: LoadLibrary,
    /// `cuLibraryGetModule`.
    pub library_module: unsafe extern "C" fn(*mut sys::CUmodule, *mut c_void) -> c_int,
    /// `cuLibraryUnload`.
    pub unload_library: unsafe extern "C" fn(*mut c_void) -> c_int,
}

type LoadLibrary = unsafe extern "C" fn(
    library: *mut *mut c_void,
    code: *const c_char,
    jit_options: *mut c_void,
    jit_values: *mut c_void,
    jit_count: c_uint,
    library_options: *mut c_void,
    library_values: *mut c_void,
    library_count: c_uint,
) -> c_int;

type EncodeTiled = unsafe extern "C" fn(
    map: *mut Descriptor,
    data_type: u32,
    rank: u32,
    address: u64,
    lengths: *const u64,
    strides: *const u64,
    box_lengths: *const u32,
    element_strides: *const u32,
    interleave: u32,
    swizzle: u32,
    l2_promotion: u32,
    out_of_bounds_fill: u32,
) -> c_int;

impl Driver {
    /// Loads the driver, once.
    pub fn load() -> Result<&'static Self> {
        static DRIVER: OnceLock<Result<Driver>> = OnceLock::new();
        DRIVER.get_or_init(Self::bind).as_ref().map_err(Error::clone)
    }

    fn bind() -> Result<Self> {
        // SAFETY: this is NVIDIA's driver, and each symbol gets the type that `cuda.h` declares for it.
        unsafe {
            let library =
                Library::new("libcuda.so.1").map_err(|error| Error::NoDriver { reason: error.to_string() })?;
            // The symbols point into it from here on, even if it then proves too old.
            let library = Box::leak(Box::new(library));
            for (name, target) in FORWARDED {
                target.store(symbol(library, name)?, Ordering::Release);
            }
            let mut version = 0;
            call!(cuDriverGetVersion(&mut version))?;
            if version < OLDEST_VERSION {
                return Err(Error::OldDriver);
            }
            Ok(Self {
                version,
                init: symbol(library, "cuInit")?,
                launch: symbol(library, "cuLaunchKernelEx")?,
                active_clusters: symbol(library, "cuOccupancyMaxActiveClusters")?,
                encode_tiled: symbol(library, "cuTensorMapEncodeTiled")?,
                load_library: symbol(library, "cuLibraryLoadData")?,
                library_module: symbol(library, "cuLibraryGetModule")?,
                unload_library: symbol(library, "cuLibraryUnload")?,
            })
        }
    }
}

/// # Safety
/// `T` must be the symbol's type, and must not be used once `library` is dropped.
unsafe fn symbol<T: Copy>(library: &Library, name: &str) -> Result<T> {
    // SAFETY: the caller vouches for the type.
    unsafe { library.get(name.as_bytes()) }.map(|symbol| *symbol).map_err(|_| Error::OldDriver)
}

/// Calls a function of `cust::sys`, and turns its code into a `Result`.
macro_rules! call {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::cuda::driver::check(stringify!($name), cust::sys::$name($($argument),*) as std::ffi::c_int)
    };
}
pub(super) use call;

/// Makes `context` this thread's. It mostly is already, and is then left alone.
///
/// # Safety
/// It must be null or alive.
pub unsafe fn set_context(context: sys::CUcontext) -> Result<()> {
    let mut current = ptr::null_mut();
    // SAFETY: the caller's promise, and the first call only writes its argument.
    unsafe {
        call!(cuCtxGetCurrent(&mut current))?;
        if current == context { Ok(()) } else { call!(cuCtxSetCurrent(context)) }
    }
}

pub fn check(call: &'static str, code: c_int) -> Result<()> {
    if code == 0 { Ok(()) } else { Err(Error::Driver { call, code, name: error_name(code) }) }
}

/// For `map_err` on `cust`'s own wrappers, whose errors are numbered as the driver's are.
pub fn failed(call: &'static str) -> impl Fn(CudaError) -> Error {
    move |error| Error::Driver { call, code: error as c_int, name: error_name(error as c_int) }
}

pub fn error_name(code: c_int) -> String {
    // `cust` declares the code as an enum, which lacks those added since CUDA 11.
    type GetErrorName = unsafe extern "C" fn(c_int, *mut *const c_char) -> c_int;
    let mut name = ptr::null();
    // SAFETY: a code comes from the driver, so it is bound. It points `name` at a static string, or leaves it null.
    unsafe {
        std::mem::transmute::<*const (), GetErrorName>(sys::cuGetErrorName as *const ())(code, &mut name);
        if name.is_null() { "an unknown error".into() } else { CStr::from_ptr(name).to_string_lossy().into() }
    }
}
