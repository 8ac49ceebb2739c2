//! The tests of release 0.1.0, as one binary. `TILEGPT` names the program, and those that need a GPU are ignored.

mod test_rig;

mod engine;
mod example_kernels;
mod kernels;
mod runtime;
mod standalone;
mod tutorial;

/// Examples that must still compile. The tests make the same calls.
#[expect(dead_code)]
mod programs {
    mod generate;
    mod standalone;
}
