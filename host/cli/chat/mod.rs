//! `tilegpt chat`.

mod editor;
mod terminal;
mod transcript;

use std::io::{self, Write};

use tilegpt::{Chat, Error, Generation};

use crate::failure::Failure;
use crate::input::{Input, Line};
use crate::model::{Loaded, ModelArguments};
use crate::options::OptionArguments;
use crate::output;
use crate::report::Report;
use editor::Editor;

const EXAMPLES: &str = r#"Examples:
  tilegpt chat
  tilegpt chat --model Qwen/Qwen2.5-0.5B-Instruct --system "Answer briefly."
  printf 'Name a river.\nHow long is it?\n' | tilegpt chat --json

At a terminal, Ctrl-C ends a reply, /clear forgets the conversation, and /bye leaves."#;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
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
    let chat = loaded.model.chat(&options)?;
    match Editor::is_wanted() {
        true => terminal::run(&loaded, &options, arguments.options.system.as_deref(), arguments.json),
        false => piped(chat, &loaded, arguments.json),
    }
}

/// Each line is a message, whatever it starts with, and the transcript is never cut.
fn piped(mut chat: Chat<'_>, loaded: &Loaded, json: bool) -> Result<(), Failure> {
    let mut input = Input::open("-".as_ref())?;
    let mut outcome = Ok(());
    while let Some(Line { number, text }) = input.line()? {
        let problem = match text.map(|message| chat.reply(&message)) {
            Ok(Ok(reply)) => {
                print(reply, loaded, json)?;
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
