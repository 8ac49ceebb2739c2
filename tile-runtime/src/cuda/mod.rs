//! An NVIDIA GPU as a device. Its work goes, in order, onto one stream.

mod architecture;
mod driver;
mod graph;
mod launch;
mod memory;
mod module;
mod overlap;
mod pinned;
mod queue;
mod stream;
mod symbols;
mod tensor_map;
mod workspace;

use std::{env, ffi::c_int, sync::Arc};

use cust::{
    context::{Context, CurrentContext},
    device::{Device, DeviceAttribute},
    sys,
};
use parking_lot::{Mutex, MutexGuard};
use tile_dsl::launch::Architecture;

use crate::{
    Error, Result,
    backend::{Backend, Memory, Recording},
    launch::{Launch, Target},
};
use driver::{Driver, call, failed};
use launch::Dispatch;
use memory::Region;
use module::Modules;
use queue::Queue;
pub use stream::Stream;
use workspace::Workspace;

pub struct Gpu {
    driver: &'static Driver,
    name: String,
    multiprocessors: u32,
    architecture: Architecture,
    queue: Mutex<Queue>,
    modules: Modules,
    workspace: Workspace,
    pinned: pinned::Pool,
    /// What tensor maps point at in place of an empty or absent tensor.
    placeholder: Region,
    /// Last, because the fields above need it while they are dropped.
    context: Context,
}

impl Gpu {
    /// `stream` is called with the context current.
    pub fn open(ordinal: usize, stream: impl FnOnce() -> Result<Stream>) -> Result<Self> {
        const NO_DEVICE: c_int = sys::CUresult::CUDA_ERROR_NO_DEVICE as c_int;
        let driver = Driver::load()?;
        // SAFETY: the driver is bound.
        let count = match unsafe { call!(cuInit(0)) } {
            Err(Error::Driver { code: NO_DEVICE, .. }) => 0,
            started => started.and_then(|()| Device::num_devices().map_err(failed("cuDeviceGetCount")))? as usize,
        };
        if ordinal >= count {
            return Err(Error::NoSuchGpu { ordinal, count });
        }

        let device = Device::get_device(ordinal as u32).map_err(failed("cuDeviceGet"))?;
        let name = device.name().map_err(failed("cuDeviceGetName"))?;
        let attribute = |which| device.get_attribute(which).map_err(failed("cuDeviceGetAttribute"));
        let major = attribute(DeviceAttribute::ComputeCapabilityMajor)?;
        let minor = attribute(DeviceAttribute::ComputeCapabilityMinor)?;
        let forced = env::var_os("TILE_TARGET").unwrap_or_default();
        let architecture = architecture::choose(&name, (major, minor), &forced.to_string_lossy())?;
        let multiprocessors = attribute(DeviceAttribute::MultiprocessorCount)? as u32;

        // This also makes the context current.
        let context = Context::new(device).map_err(failed("cuDevicePrimaryCtxRetain"))?;
        let mut queue = Queue::new(stream()?);
        let placeholder = Region::allocate(tensor_map::PLACEHOLDER_BYTES)?;
        placeholder.clear(&mut queue)?;
        let (queue, modules, workspace) = (Mutex::new(queue), Modules::default(), Workspace::default());
        let pinned = pinned::Pool::default();
        Ok(Self {
            driver,
            name,
            multiprocessors,
            architecture,
            queue,
            modules,
            workspace,
            pinned,
            placeholder,
            context,
        })
    }

    /// The current context belongs to a thread, and any thread may use or drop a device.
    fn make_current(&self) -> Result<()> {
        CurrentContext::set_current(&self.context).map_err(failed("cuCtxSetCurrent"))
    }

    /// Takes the stream, with the context current.
    fn queue(&self) -> Result<MutexGuard<'_, Queue>> {
        self.make_current()?;
        Ok(self.queue.lock())
    }
}

impl Backend for Gpu {
    fn name(&self) -> &str {
        &self.name
    }

    fn target(&self) -> Target {
        Target::Gpu { multiprocessors: self.multiprocessors, architecture: self.architecture }
    }

    fn available_bytes(&self) -> Result<usize> {
        self.make_current()?;
        let (mut free, mut total) = (0, 0);
        // SAFETY: the call only writes the two numbers.
        unsafe { call!(cuMemGetInfo_v2(&mut free, &mut total)) }.map(|()| free)
    }

    fn allocate(self: Arc<Self>, bytes: usize) -> Result<Box<dyn Memory>> {
        Ok(Box::new(memory::Allocation::zeros(self, bytes)?))
    }

    fn borrow(self: Arc<Self>, address: u64) -> Box<dyn Memory> {
        Box::new(memory::Allocation::borrowed(self, address))
    }

    fn launch(&self, launch: &Launch) -> Result<()> {
        let dispatch = Dispatch::new(self, launch)?;
        self.queue()?.launch(&dispatch, launch.overlap)
    }

    fn record(self: Arc<Self>, launches: &[Launch]) -> Result<Box<dyn Recording>> {
        Ok(Box::new(graph::Graph::new(self, launches)?))
    }

    fn synchronize(&self) -> Result<()> {
        self.queue()?.synchronize()
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // Leaves the context current for the fields. A fault has nobody left to be reported to.
        let _ = self.synchronize();
    }
}
