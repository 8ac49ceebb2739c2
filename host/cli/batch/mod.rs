//! `tilegpt generate --prompts`.

mod line;

use std::cell::Cell;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use serde_json::Value;
use tilegpt::Error;
use tilegpt::internals::{inert, run_batch};

use crate::failure::Failure;
use crate::input::{Input, Line};
use crate::model::Loaded;
use crate::options::OptionArguments;
use crate::report::Report;
use crate::{output, remark};
use line::Parser;

const PROGRESS: &str = "{spinner} {pos} of {len} prompts read so far are done ({elapsed})";
const TICK: Duration = Duration::from_millis(200);

#[derive(Serialize)]
struct Row {
    line: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<Value>,
    #[serde(flatten)]
    report: Report,
}

pub fn run(mut input: Input, loaded: &Loaded, flags: OptionArguments, chat: bool) -> Result<(), Failure> {
    // What would fail every line is refused once.
    drop(loaded.model.generate_batch([""; 0], &flags.options(chat)?)?);
    let (name, start, any_failed) = (input.name().to_owned(), Instant::now(), Cell::new(false));
    let progress = progress();
    let fail = |failure: Failure| {
        progress.suspend(|| failure.report());
        any_failed.set(true);
    };
    // Results come in the prompts' order, so their lines' numbers and ids only have to queue beside them.
    let (queue, labels) = mpsc::channel();
    let (mut parser, mut is_broken) = (Parser::new(flags, chat), false);
    let entries = |may_wait| {
        while !is_broken {
            let line = if may_wait { input.line() } else { input.ready_line() };
            is_broken = line.is_err();
            let Line { number, text } = line.map_err(fail).ok()??;
            let parsed = text.and_then(|text| parser.parse(&text));
            for warning in parser.warnings.drain(..) {
                let warning = inert(&format!("warning: {name}, line {number}: {warning}"), &[]);
                progress.suspend(|| remark(warning + "\n"));
            }
            match parsed {
                Ok((entry, id)) => {
                    return queue.send((number, id)).map(|()| progress.inc_length(1)).ok().and(Some(entry));
                }
                Err(problem) => fail(Failure::line(&name, number, problem)),
            }
        }
        None
    };

    let (mut rows, mut tokens) = (0, 0);
    for (result, (line, id)) in run_batch(&loaded.model, entries).zip(labels.try_iter()) {
        progress.inc(1);
        match result {
            Ok(completion) => {
                (rows, tokens) = (rows + 1, tokens + completion.tokens.len());
                progress.suspend(|| output::json_line(&Row { line, id, report: Report::new(completion, loaded) }))?;
            }
            Err(error @ Error::Device(_)) => return Err(error.into()),
            Err(error) => fail(Failure::line(&name, line, error)),
        }
    }
    drop(progress);
    if any_failed.get() {
        return Err(Failure::Lines);
    }
    let seconds = start.elapsed().as_secs_f64();
    let rate = tokens as f64 / seconds;
    remark(format_args!("{}: {rows} prompts, {tokens} tokens in {seconds:.2} s ({rate:.0} tokens/s)\n", loaded.device));
    Ok(())
}

/// A line on stderr, if that is a terminal.
fn progress() -> ProgressBar {
    let style = ProgressStyle::with_template(PROGRESS).expect("the template is valid");
    let progress = ProgressBar::new(0).with_style(style).with_finish(ProgressFinish::AndClear);
    progress.enable_steady_tick(TICK);
    progress
}
