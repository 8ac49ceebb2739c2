//! `tilegpt chat`.

use std::io::{self, IsTerminal, Write};

use tilegpt::{Error, Generation};

use crate::failure::Failure;
use crate::input::{Input, Line};
use crate::model::{Loaded, ModelArguments};
use crate::options::OptionArguments;
use crate::report::Report;
use crate::{output, remark};

#[derive(clap::Args)]
pub struct Arguments {
    /// Print a line of JSON for each reply, with the tokens, text and timing
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    model: ModelArguments,

    #[command(flatten)]
    options: OptionArguments,
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    let options = arguments.options.options(true)?;
    let loaded = arguments.model.load(true)?;
    let mut chat = loaded.model.chat(&options)?;
    let mut input = Input::open("-".as_ref())?;
    let (cue, farewell) = if io::stdin().is_terminal() { ("> ", "\n") } else { ("", "") };

    let mut outcome = Ok(());
    loop {
        remark(cue);
        let Some(Line { number, text }) = input.line()? else { break };
        let problem = match text.map(|message| chat.reply(&message)) {
            Ok(Ok(reply)) => {
                print(reply, &loaded, arguments.json)?;
                continue;
            }
            Ok(Err(error @ (Error::Device(_) | Error::NotFinite))) => return Err(error.into()),
            Ok(Err(error)) => error.to_string(),
            Err(problem) => problem,
        };
        // The conversation is as it was, and can go on.
        Failure::line(input.name(), number, problem).report();
        outcome = Err(Failure::Lines);
    }
    remark(farewell);
    outcome
}

fn print(mut reply: Generation<'_>, loaded: &Loaded, json: bool) -> Result<(), Failure> {
    if json {
        return Ok(output::json_line(&Report::new(reply.finish()?, loaded))?);
    }
    output::stream(&mut reply)?;
    writeln!(io::stdout())?;
    Ok(reply.finish().map(drop)?)
}
