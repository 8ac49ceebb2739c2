//! `--device`.

use tilegpt::internals::DeviceName;
use tilegpt::{Device, Error};

use crate::failure::Failure;
use crate::remark;

pub fn open(name: DeviceName) -> Result<Device, Failure> {
    match name {
        DeviceName::Cpu => Ok(Device::cpu().map_err(Error::from)?),
        DeviceName::Cuda(ordinal) => {
            Device::cuda(ordinal).map_err(|cause| Failure::Gpu { ordinal, cause: cause.into() })
        }
        DeviceName::Auto => match Device::cuda(0) {
            Ok(gpu) => {
                remark(format_args!("using {gpu} ({})\n", gpu.name()));
                Ok(gpu)
            }
            Err(reason) => {
                remark(format_args!("using cpu: {reason}\n"));
                open(DeviceName::Cpu)
            }
        },
    }
}
