//! `tilegpt score`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use tilegpt::internals::inert;
use tilegpt::{Error, Model, Score};

use crate::failure::Failure;
use crate::input::Input;
use crate::model::ModelArguments;
use crate::output;

/// A text and its tokens are held whole.
const LIMIT_MIB: usize = 8;

const EXAMPLES: &str = r#"Examples:
  tilegpt score essay.txt
  tilegpt score --context "The capital of France is" paris.txt rome.txt --json"#;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Each text's file, or "-" for stdin
    #[arg(required = true)]
    file: Vec<PathBuf>,

    /// Score each text as what follows this one, which is itself not scored
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    context: Option<String>,

    /// Print one JSON object for each file
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    model: ModelArguments,
}

/// The file is named if there are several, and the log-likelihood is given where there is something to rank.
#[derive(Serialize)]
struct Report {
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    tokens: usize,
    mean_nll: f64,
    perplexity: f64,
    window: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    log_likelihood: Option<f64>,
}

pub fn run(Arguments { file: files, context, json, model }: Arguments) -> Result<(), Failure> {
    let read = |file: &Path| Input::open(file)?.whole(LIMIT_MIB);
    let score = |model: &Model, text: &str| match &context {
        Some(context) => model.score_continuation(context, text),
        None => model.score(text),
    };
    if let [file] = &files[..] {
        let text = read(file)?;
        return Ok(Report::new(None, score(&model.load(false)?.model, &text)?, context.is_some()).print(json)?);
    }

    let (model, mut outcome) = (model.load(false)?.model, Ok(()));
    for file in &files {
        let name = file.display().to_string();
        let failure = match read(file).map(|text| score(&model, &text)) {
            Ok(Ok(score)) => {
                Report::new(Some(name), score, true).print(json)?;
                continue;
            }
            Ok(Err(error @ Error::Device(_))) => return Err(error.into()),
            Ok(Err(error)) => Failure::input(&name, error),
            Err(failure) => failure,
        };
        failure.report();
        outcome = Err(Failure::Lines);
    }
    outcome
}

impl Report {
    fn new(file: Option<String>, score: Score, is_ranked: bool) -> Self {
        let Score { tokens, mean_nll, log_likelihood, window, .. } = score;
        let log_likelihood = is_ranked.then_some(log_likelihood);
        Self { file, tokens, mean_nll, perplexity: score.perplexity(), window, log_likelihood }
    }

    fn print(&self, json: bool) -> io::Result<()> {
        if json {
            return output::json_line(self);
        }
        let (Self { file, tokens, mean_nll, perplexity, window, log_likelihood }, mut stdout) = (self, io::stdout());
        if let Some(file) = file {
            writeln!(stdout, "file {}", inert(file, &[]))?;
        }
        writeln!(stdout, "tokens {tokens}\nmean_nll {mean_nll:.6}\nperplexity {perplexity:.4}\nwindow {window}")?;
        log_likelihood.map_or(Ok(()), |sum| writeln!(stdout, "log_likelihood {sum:.6}"))
    }
}
