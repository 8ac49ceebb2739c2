//! What can go wrong, each worded as one line for the person who ran the command.

use std::fmt;
use std::path::{Path, PathBuf};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a model could not be loaded or run. Each message is complete: it includes its cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A checkpoint's folder or one of its files is missing, damaged or of a kind that is not supported.
    #[error("{}: {}", Inert(&path.to_string_lossy()), Inert(problem))]
    #[non_exhaustive]
    Checkpoint {
        /// The folder or file.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// The hub could not supply a file.
    #[error("cannot get {file} of {model} from the hub: {}", Inert(problem))]
    #[non_exhaustive]
    Hub {
        /// The model's id.
        model: String,
        /// The file's name.
        file: String,
        /// What stood in the way.
        problem: String,
    },
    /// The model's weights need more memory than the device has left.
    #[error(
        "the model is too large for {device}: it needs {:.2} GB of memory, and {:.2} GB is free",
        *needed as f64 / 1e9, *available as f64 / 1e9
    )]
    #[non_exhaustive]
    TooLarge {
        /// The device's short name.
        device: String,
        /// The bytes that loading takes.
        needed: usize,
        /// The bytes that are free.
        available: usize,
    },
    /// One of the [`Options`](crate::Options) or [`Limits`](crate::Limits) is out of its range.
    #[error("{problem}")]
    #[non_exhaustive]
    InvalidOption {
        /// Which option, and what its range is.
        problem: String,
    },
    /// The model has no chat template, or its template is broken or refuses the conversation.
    #[error("cannot chat: {}", Inert(problem))]
    #[non_exhaustive]
    Chat {
        /// What stood in the way.
        problem: String,
    },
    /// A schema, a regex or a list of choices is malformed, too large or cannot be enforced, or failed part of the way
    /// through a text.
    #[error("cannot constrain the output: {}", Inert(problem))]
    #[non_exhaustive]
    Constraint {
        /// What stood in the way.
        problem: String,
    },
    /// The sizes in one of the configs of [`internals`](crate::internals) do not fit together.
    #[doc(hidden)]
    #[error("{0}")]
    Shape(String),
    /// Text could not be turned into the model's tokens, or back.
    #[error("the tokenizer failed: {}", Inert(problem))]
    #[non_exhaustive]
    Tokenizer {
        /// What went wrong.
        problem: String,
    },
    /// The prompt does not fit the model's context.
    #[error("the prompt has {prompt} tokens, but the model's context holds {context}; shorten it")]
    #[non_exhaustive]
    PromptTooLong {
        /// The prompt's length in tokens.
        prompt: usize,
        /// The context's length in tokens.
        context: usize,
    },
    /// The prompt is empty, and the model has no token to start from.
    #[error("the prompt is empty and the model has no start token (bos_token_id); give a prompt")]
    NoStartToken,
    /// The text has fewer than two tokens, so none has anything before it to be predicted from.
    #[error("scoring needs a text of at least 2 tokens")]
    NothingToScore,
    /// The model gave logits that are not finite numbers.
    #[error("the model's logits are not finite: its weights are damaged, or overflow f16 and need bf16")]
    NotFinite,
    /// A signal came, in a program that asked for that to end its waits.
    #[doc(hidden)]
    #[error("interrupted")]
    Interrupted,
    /// The device refused or failed an operation.
    #[error(transparent)]
    Device(#[from] tile_runtime::Error),
}

impl Error {
    pub(crate) fn checkpoint(path: &Path, problem: impl ToString) -> Self {
        Self::Checkpoint { path: path.to_owned(), problem: problem.to_string() }
    }
}

/// Text from a file or a server, as part of one line: its control characters are spelt out, and its length is bounded.
struct Inert<'a>(&'a str);

impl fmt::Display for Inert<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        const LONGEST: usize = 1000;
        let kept = &self.0[..self.0.floor_char_boundary(LONGEST)];
        write!(formatter, "{}{}", inert(kept, &[]), if kept.len() < self.0.len() { "..." } else { "" })
    }
}

/// `text` with its control characters spelt out, but for those that are `kept`, so that a terminal obeys none.
pub fn inert(text: &str, kept: &[char]) -> String {
    let mut shown = String::new();
    for letter in text.chars() {
        if letter.is_control() && !kept.contains(&letter) {
            shown.extend(letter.escape_default())
        } else {
            shown.push(letter)
        }
    }
    shown
}
