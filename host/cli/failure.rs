//! Why a command failed.

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Model(#[from] tilegpt::Error),
    #[error("cannot use cuda:{ordinal}: {cause}; --device cpu needs no GPU")]
    Gpu { ordinal: usize, cause: tilegpt::Error },
    #[error("{name}: {problem}")]
    Prompt { name: String, problem: String },
    #[error("no variant has `{filter}` in its name; `tilegpt kernels` lists them")]
    NoVariant { filter: String },
    #[error("no GPU variant is called `{name}`; `tilegpt kernels` lists them")]
    NoPtx { name: String },
    #[error("cannot write to stdout: {0}")]
    Output(#[from] std::io::Error),
}
