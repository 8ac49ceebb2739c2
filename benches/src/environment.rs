//! The environment variables through which the runtime lets a program force a choice.

use tile_runtime::{Device, Error};

/// The runtime prefers the variants whose entry names hold one of this variable's comma-separated parts.
pub const VARIANT: &str = "TILE_VARIANT";

/// The GPU, running the code for `target` in place of its best.
pub fn gpu_for(target: &str) -> Result<Device, Error> {
    with_variable("TILE_TARGET", target, || Device::cuda(0))
}

pub fn with_variable<T>(name: &str, value: &str, body: impl FnOnce() -> T) -> T {
    let original = std::env::var(name).ok();
    set_variable(name, Some(value));
    let result = body();
    set_variable(name, original.as_deref());
    result
}

fn set_variable(name: &str, value: Option<&str>) {
    // SAFETY: between measurements the other threads, rayon's and the driver's, are idle, so none reads a variable.
    unsafe {
        match value {
            Some(value) => std::env::set_var(name, value),
            None => std::env::remove_var(name),
        }
    }
}

/// A file that was built with the benchmark. The bundle has it beside this executable, and cargo one folder up.
pub fn beside_this_program(name: &str) -> Option<std::path::PathBuf> {
    let this = std::env::current_exe().ok()?;
    this.ancestors().skip(1).take(2).map(|folder| folder.join(name)).find(|path| path.is_file())
}
