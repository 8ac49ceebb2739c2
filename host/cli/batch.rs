//! `tilegpt generate --prompts`.

use std::cell::Cell;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use serde_json::Value;
use tilegpt::{Error, Options};

use crate::failure::Failure;
use crate::input::{Input, Line};
use crate::model::Loaded;
use crate::report::Report;
use crate::{output, remark};

const PROGRESS: &str = "{spinner} {pos} of {len} prompts read so far are done ({elapsed})";
const TICK: Duration = Duration::from_millis(200);

#[derive(Serialize)]
struct Row {
    line: usize,
    #[serde(flatten)]
    report: Report,
}

pub fn run(mut input: Input, loaded: &Loaded, options: &Options) -> Result<(), Failure> {
    let (name, start, any_failed) = (input.name().to_owned(), Instant::now(), Cell::new(false));
    let progress = progress();
    let fail = |failure: Failure| {
        progress.suspend(|| failure.report());
        any_failed.set(true);
    };
    // Results come in the prompts' order, so their lines' numbers only have to queue beside them.
    let (queue, numbers) = mpsc::channel();
    let lines = std::iter::from_fn(|| input.line().map_err(fail).ok()?);
    let prompts = lines.filter_map(|Line { number, text }| {
        let prompt = text.and_then(|text| parse(&text)).map_err(|problem| fail(Failure::line(&name, number, problem)));
        prompt.ok().filter(|_| queue.send(number).is_ok()).inspect(|_| progress.inc_length(1))
    });

    let (mut rows, mut tokens) = (0, 0);
    for (result, line) in loaded.model.generate_batch(prompts, options)?.zip(numbers.try_iter()) {
        progress.inc(1);
        match result {
            Ok(completion) => {
                (rows, tokens) = (rows + 1, tokens + completion.tokens.len());
                progress.suspend(|| output::json_line(&Row { line, report: Report::new(completion, loaded) }))?;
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

fn parse(line: &str) -> Result<String, String> {
    let object: Value =
        serde_json::from_str(line).map_err(|error| format!("not JSON, at column {}", error.column()))?;
    object["prompt"].as_str().map(str::to_owned).ok_or_else(|| r#"not an object with a "prompt" string"#.to_owned())
}
