//! The `tilegpt` package from the outside, as one binary.
//!
//! Tests that need a GPU are ignored unless asked for, and fail without one. Nothing here reads the checkout at run
//! time: `TILEGPT` can name the program under test, and `TILEGPT_GPT2`, `TILEGPT_DISTILGPT2` and `TILEGPT_SMOLLM2`
//! the folders of the published models, which otherwise come from the hub.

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

mod architectures;
mod batch;
mod batch_lines;
mod chat;
mod checkpoints;
mod cli;
mod constraints;
mod crowd;
mod determinism;
mod families;
mod forms;
mod forward;
mod generation;
mod gguf;
mod hub;
mod kernels;
#[cfg(target_os = "linux")]
mod limits;
mod logprobs;
mod memory;
#[cfg(target_os = "linux")]
mod old_driver;
mod options;
mod quantised;
mod reference;
mod sampler;
mod score;
mod serving;
mod sparse;
#[cfg(target_os = "linux")]
mod terminal;
mod tokenizer;
mod wide;
