//! `tilegpt score`.

use std::io::{self, Write};
use std::path::PathBuf;

use serde::Serialize;
use tilegpt::Score;

use crate::failure::Failure;
use crate::input::Input;
use crate::model::ModelArguments;
use crate::output;

/// The text and its tokens are held whole.
const LIMIT_MIB: usize = 8;

#[derive(clap::Args)]
pub struct Arguments {
    /// The text's file, or "-" for stdin
    file: PathBuf,

    /// Print one JSON object
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    model: ModelArguments,
}

#[derive(Serialize)]
struct Report {
    tokens: usize,
    mean_nll: f64,
    perplexity: f64,
    window: usize,
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    let text = Input::open(&arguments.file)?.whole(LIMIT_MIB)?;
    let score = arguments.model.load(false)?.model.score(&text)?;
    let (Score { tokens, mean_nll, window, .. }, perplexity) = (score, score.perplexity());
    if arguments.json {
        return Ok(output::json_line(&Report { tokens, mean_nll, perplexity, window })?);
    }
    Ok(writeln!(io::stdout(), "tokens {tokens}\nmean_nll {mean_nll:.6}\nperplexity {perplexity:.4}\nwindow {window}")?)
}
