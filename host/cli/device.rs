//! `--device`.

use std::str::FromStr;

use tilegpt::{Device, Error};

use crate::failure::Failure;
use crate::remark;

#[derive(Clone, Copy)]
pub enum DeviceChoice {
    Auto,
    Cpu,
    Cuda(usize),
}

impl DeviceChoice {
    pub fn open(self) -> Result<Device, Failure> {
        match self {
            Self::Cpu => Ok(Device::cpu().map_err(Error::from)?),
            Self::Cuda(ordinal) => Device::cuda(ordinal).map_err(|cause| Failure::Gpu { ordinal, cause: cause.into() }),
            Self::Auto => match Device::cuda(0) {
                Ok(gpu) => {
                    remark(format_args!("using {gpu} ({})\n", gpu.name()));
                    Ok(gpu)
                }
                Err(reason) => {
                    remark(format_args!("using cpu: {reason}\n"));
                    Self::Cpu.open()
                }
            },
        }
    }
}

impl FromStr for DeviceChoice {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(0)),
            _ => {
                let ordinal = text.strip_prefix("cuda:").and_then(|ordinal| ordinal.parse().ok());
                ordinal.map(Self::Cuda).ok_or("expected auto, cpu, cuda or cuda:N")
            }
        }
    }
}
