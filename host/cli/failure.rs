//! Why a command failed.

use std::io::ErrorKind;
use std::process::ExitCode;

use tilegpt::internals::inert;

use crate::remark;

/// The status that clap gives a bad argument.
const USAGE: u8 = 2;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Model(#[from] tilegpt::Error),
    #[error("cannot use cuda:{ordinal}: {cause}; --device cpu needs no GPU")]
    Gpu { ordinal: usize, cause: tilegpt::Error },
    #[error("--revision is for a model on the hub, but {name} is here")]
    Revision { name: String },
    #[error("{name}: {problem}")]
    Input { name: String, problem: String },
    #[error("no variant has `{filter}` in its name; `tilegpt kernels` lists them")]
    NoVariant { filter: String },
    #[error("no GPU variant is called `{name}`; `tilegpt kernels` lists them")]
    NoPtx { name: String },
    #[error("cannot write to stdout: {0}")]
    Output(#[from] std::io::Error),
    #[error(transparent)]
    Server(#[from] crate::server::Halt),
    /// Each of them has been reported already.
    #[error("some lines had no result")]
    Lines,
}

impl Failure {
    pub fn input(name: &str, problem: impl ToString) -> Self {
        Self::Input { name: name.to_owned(), problem: problem.to_string() }
    }

    pub fn line(name: &str, number: usize, problem: impl ToString) -> Self {
        Self::input(&format!("{name}, line {number}"), problem)
    }

    /// Says what there is to say on stderr, and returns the status to end with.
    pub fn report(&self) -> ExitCode {
        match self {
            // The reader has all that it wants.
            Self::Output(error) if error.kind() == ErrorKind::BrokenPipe => return ExitCode::SUCCESS,
            Self::Lines => {}
            _ => remark(format_args!("error: {}\n", inert(&self.to_string(), &[]))),
        }
        match self {
            Self::Model(tilegpt::Error::InvalidOption { .. }) | Self::Revision { .. } => USAGE.into(),
            _ => ExitCode::FAILURE,
        }
    }
}
