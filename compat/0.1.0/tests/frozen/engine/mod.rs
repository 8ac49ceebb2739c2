//! The `tilegpt` package from the outside.
//!
//! The published models come from the hub, unless `TILEGPT_GPT2` and `TILEGPT_SMOLLM2` name their folders.

/// Makes a `cpu` and a `gpu` test of each function of a device.
macro_rules! on_both_devices {
    ($($test:ident),+ $(,)?) => {$(
        mod $test {
            #[test]
            fn cpu() {
                super::$test(&tilegpt::Device::cpu().unwrap());
            }

            #[test]
            #[ignore = "needs a GPU"]
            fn gpu() {
                super::$test(&tilegpt::Device::cuda(0).unwrap());
            }
        }
    )+};
}

mod fixtures;

mod batch;
mod chat;
mod checkpoints;
mod cli;
mod families;
mod forms;
mod generation;
mod hub;
mod kernels;
#[cfg(target_os = "linux")]
mod limits;
mod quantised;
mod reference;
mod score;
