//! Binds the CUDA driver at run time, so that a program also starts where there is none.
//!
//! `cust` calls the driver through the linker. This module defines each of those symbols as a jump through a pointer,
//! which [`Driver::load`] fills in. A call that is missing from the list fails to link.

use std::{
    ffi::{CStr, c_char, c_int, c_void},
    ptr,
    sync::{
        OnceLock,
        atomic::{AtomicPtr, Ordering},
    },
};

use cust::{error::CudaError, sys};
use libloading::Library;

use super::{launch::Config, tensor_map::Descriptor};
use crate::{Error, Result};

/// CUDA 12.2, the first to read PTX 8.2.
const OLDEST_VERSION: c_int = 12_020;

macro_rules! forward {
    ($($name:ident)*) => {
        $(#[allow(non_snake_case)]
        mod $name {
            use std::{ffi::c_void, sync::atomic::AtomicPtr};

            pub static TARGET: AtomicPtr<c_void> = AtomicPtr::new(std::ptr::null_mut());

            #[unsafe(naked)]
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name() {
                #[cfg(target_arch = "x86_64")]
                std::arch::naked_asm!("jmp qword ptr [rip + {0}]", sym TARGET);
                // The calling convention reserves x16 for just such veneers.
                #[cfg(target_arch = "aarch64")]
                std::arch::naked_asm!("adrp x16, {0}", "ldr x16, [x16, :lo12:{0}]", "br x16", sym TARGET);
            }
        })*

        static FORWARDED: &[(&str, &AtomicPtr<c_void>)] = &[$((stringify!($name), &$name::TARGET)),*];
    };
}

forward! {
    cuInit cuDriverGetVersion cuGetErrorName
    cuDeviceGet cuDeviceGetCount cuDeviceGetName cuDeviceGetAttribute
    cuDevicePrimaryCtxRetain cuDevicePrimaryCtxRelease_v2 cuCtxSetCurrent
    cuModuleLoadDataEx cuModuleGetFunction cuModuleUnload cuFuncSetAttribute
    cuStreamCreate cuStreamDestroy_v2 cuStreamSynchronize cuStreamBeginCapture_v2 cuStreamEndCapture
    cuMemAlloc_v2 cuMemFree_v2 cuMemsetD8Async cuMemcpyHtoDAsync_v2 cuMemcpyDtoHAsync_v2 cuMemcpy2DAsync_v2
    cuEventCreate cuEventRecord cuEventElapsedTime cuEventDestroy_v2
    cuGraphInstantiateWithFlags cuGraphUpload cuGraphLaunch cuGraphDestroy cuGraphExecDestroy
}

/// The loaded driver, with the calls that are newer than `cust`'s bindings.
pub struct Driver {
    /// The CUDA version, as 1000 * major + 10 * minor.
    pub version: c_int,
    /// `cuLaunchKernelEx`.
    pub launch: unsafe extern "C" fn(*const Config, sys::CUfunction, *mut *mut c_void, *mut *mut c_void) -> c_int,
    /// `cuOccupancyMaxActiveClusters`.
    pub active_clusters: unsafe extern "C" fn(*mut c_int, sys::CUfunction, *const Config) -> c_int,
    /// `cuTensorMapEncodeTiled`.
    pub encode_tiled: EncodeTiled,
    _library: Library,
}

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
    /// Loads the driver, once. Nothing in `cust` may be called until this has succeeded.
    pub fn load() -> Result<&'static Self> {
        static DRIVER: OnceLock<Result<Driver>> = OnceLock::new();
        DRIVER.get_or_init(Self::bind).as_ref().map_err(Error::clone)
    }

    fn bind() -> Result<Self> {
        // SAFETY: this is NVIDIA's driver, and each symbol gets the type that `cuda.h` declares for it.
        unsafe {
            let library =
                Library::new("libcuda.so.1").map_err(|error| Error::NoDriver { reason: error.to_string() })?;
            for (name, target) in FORWARDED {
                target.store(symbol(&library, name)?, Ordering::Release);
            }
            let mut version = 0;
            call!(cuDriverGetVersion(&mut version))?;
            if version < OLDEST_VERSION {
                return Err(Error::OldDriver);
            }
            Ok(Self {
                version,
                launch: symbol(&library, "cuLaunchKernelEx")?,
                active_clusters: symbol(&library, "cuOccupancyMaxActiveClusters")?,
                encode_tiled: symbol(&library, "cuTensorMapEncodeTiled")?,
                _library: library,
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
