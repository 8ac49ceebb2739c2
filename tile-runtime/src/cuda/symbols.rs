//! Stands in for `libcuda` at link time, so that a program also starts where there is no driver.
//!
//! `cust` calls the driver through the linker. Each of its symbols is defined here as a jump through a pointer, which
//! `Driver::load` fills in. That holds for a program's own use of `cust` too, so the list has every call that `cust`
//! wraps, and `cuInit` loads the driver. A call that is missing from the list fails to link.

use std::{
    ffi::{c_int, c_uint, c_void},
    sync::atomic::AtomicPtr,
};

use cust::sys::CUresult::{CUDA_ERROR_NO_DEVICE, CUDA_ERROR_NOT_INITIALIZED};

use super::driver::Driver;

#[unsafe(no_mangle)]
extern "C" fn cuInit(flags: c_uint) -> c_int {
    Driver::load().map_or(CUDA_ERROR_NO_DEVICE as c_int, |driver| (driver.init)(flags))
}

/// What every other call does until then. In the C convention, a function may ignore its caller's arguments.
extern "C" fn uninitialised() -> c_int {
    CUDA_ERROR_NOT_INITIALIZED as c_int
}

macro_rules! forward {
    ($($name:ident)*) => {
        $(#[allow(non_snake_case)]
        mod $name {
            use std::{ffi::c_void, sync::atomic::AtomicPtr};

            pub static TARGET: AtomicPtr<c_void> = AtomicPtr::new(super::uninitialised as *mut c_void);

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

        pub static FORWARDED: &[(&str, &AtomicPtr<c_void>)] = &[$((stringify!($name), &$name::TARGET)),*];
    };
}

forward! {
    cuArray3DCreate_v2 cuArray3DGetDescriptor_v2 cuArrayDestroy cuCtxCreate_v2 cuCtxDestroy_v2 cuCtxGetApiVersion
    cuCtxGetCacheConfig cuCtxGetCurrent cuCtxGetDevice cuCtxGetFlags cuCtxGetLimit cuCtxGetSharedMemConfig
    cuCtxGetStreamPriorityRange cuCtxPopCurrent_v2 cuCtxPushCurrent_v2 cuCtxSetCacheConfig cuCtxSetCurrent
    cuCtxSetLimit cuCtxSetSharedMemConfig cuCtxSynchronize cuDestroyExternalMemory cuDeviceGet cuDeviceGetAttribute
    cuDeviceGetCount cuDeviceGetName cuDevicePrimaryCtxRelease_v2 cuDevicePrimaryCtxReset_v2
    cuDevicePrimaryCtxRetain cuDevicePrimaryCtxSetFlags_v2 cuDeviceTotalMem_v2 cuDriverGetVersion cuEventCreate
    cuEventDestroy_v2 cuEventElapsedTime cuEventQuery cuEventRecord cuEventSynchronize
    cuExternalMemoryGetMappedBuffer cuFuncGetAttribute cuFuncSetAttribute cuFuncSetCacheConfig
    cuFuncSetSharedMemConfig cuGetErrorName cuGetErrorString cuGraphAddKernelNode cuGraphCreate cuGraphDebugDotPrint
    cuGraphDestroy cuGraphExecDestroy cuGraphGetEdges cuGraphGetNodes cuGraphInstantiateWithFlags
    cuGraphKernelNodeGetParams cuGraphLaunch cuGraphNodeGetType cuGraphUpload cuImportExternalMemory
    cuLaunchHostFunc cuLaunchKernel cuLinkAddData_v2 cuLinkComplete cuLinkCreate_v2 cuLinkDestroy cuMemAdvise
    cuMemAllocAsync cuMemAllocHost_v2 cuMemAllocManaged cuMemAlloc_v2 cuMemFreeAsync cuMemFreeHost cuMemFree_v2
    cuMemGetInfo_v2 cuMemPrefetchAsync cuMemcpy2DAsync_v2 cuMemcpy2D_v2 cuMemcpyAtoH_v2 cuMemcpyDtoDAsync_v2
    cuMemcpyDtoD_v2 cuMemcpyDtoHAsync_v2 cuMemcpyDtoH_v2 cuMemcpyHtoA_v2 cuMemcpyHtoDAsync_v2 cuMemcpyHtoD_v2
    cuMemsetD16Async cuMemsetD16_v2 cuMemsetD32Async cuMemsetD32_v2 cuMemsetD8Async cuMemsetD8_v2
    cuModuleGetFunction cuModuleGetGlobal_v2 cuModuleLoad cuModuleLoadData cuModuleLoadDataEx cuModuleUnload
    cuOccupancyAvailableDynamicSMemPerBlock cuOccupancyMaxActiveBlocksPerMultiprocessor
    cuOccupancyMaxPotentialBlockSize cuStreamBeginCapture_v2 cuStreamCreate cuStreamCreateWithPriority
    cuStreamDestroy_v2 cuStreamEndCapture cuStreamGetFlags cuStreamGetPriority cuStreamIsCapturing
    cuStreamSynchronize cuStreamWaitEvent cuSurfObjectCreate cuSurfObjectDestroy cuSurfObjectGetResourceDesc
    cuTexObjectCreate cuTexObjectDestroy cuTexObjectGetResourceDesc cuTexObjectGetResourceViewDesc
    cuThreadExchangeStreamCaptureMode
}
