//! The `tilegpt` command. Text goes to stdout, and everything else to stderr.

mod device;
mod failure;
mod generate;
mod kernels;
mod prompt;
mod report;

use std::io::{ErrorKind, Write};
use std::process::ExitCode;

use clap::Parser;

use failure::Failure;

/// GPT-2 inference from Rust tile kernels, on NVIDIA GPUs and the CPU
#[derive(Parser)]
#[command(name = "tilegpt", version = concat!(env!("CARGO_PKG_VERSION"), " (", env!("TILEGPT_COMMIT"), ")"))]
enum Command {
    /// Continue a prompt
    Generate(generate::Arguments),
    /// List the compiled kernels, or print one's PTX
    Kernels(kernels::Arguments),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Generate(arguments) => generate::run(arguments),
        Command::Kernels(arguments) => kernels::run(arguments),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // The reader has all that it wants.
        Err(Failure::Output(error)) if error.kind() == ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(failure) => {
            remark(format_args!("error: {failure}\n"));
            ExitCode::FAILURE
        }
    }
}

/// Writes to stderr. Unlike `eprint!`, it does not panic when nobody is listening.
fn remark(text: impl std::fmt::Display) {
    let _ = write!(std::io::stderr(), "{text}");
}
