//! `tilegpt generate`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use tilegpt::internals::inert;

use crate::failure::Failure;
use crate::input::{Input, PROMPT_LIMIT_MIB};
use crate::model::ModelArguments;
use crate::options::OptionArguments;
use crate::report::Report;
use crate::{batch, output, remark};

const EXAMPLES: &str = r#"Examples:
  tilegpt generate "The ferry left at dawn,"
  tilegpt generate --chat "Is the sea salty?" --choice yes --choice no
  tilegpt generate --chat "Invent a city, in JSON." --json-schema city.json
  tilegpt generate --prompts prompts.jsonl > results.jsonl"#;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The text to continue, or "-" for stdin; with none, the model begins from its start token
    prompt: Option<String>,

    /// Read the prompt from a file, or from stdin if it is "-"
    #[arg(long, value_name = "FILE", conflicts_with = "prompt")]
    prompt_file: Option<PathBuf>,

    /// Continue a file of {"prompt": ...} or {"messages": [...]} lines as a batch, and print a line of JSON for each, in order
    #[arg(long, value_name = "FILE", conflicts_with_all = ["prompt", "prompt_file"])]
    prompts: Option<PathBuf>,

    /// Send the prompt through the model's chat template, as the user's message
    #[arg(long)]
    chat: bool,

    /// Print one JSON object at the end, with the tokens, text and timing
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    model: ModelArguments,

    #[command(flatten)]
    options: OptionArguments,
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    let chat = arguments.chat || arguments.options.system.is_some();
    if arguments.options.logprobs.is_some() && !arguments.json && arguments.prompts.is_none() {
        remark("warning: --logprobs shows only with --json\n");
    }
    let options = arguments.options.options(chat)?;
    if let Some(path) = &arguments.prompts {
        let input = Input::open(path)?;
        return batch::run(input, &arguments.model.load(chat)?, arguments.options, chat);
    }
    let prompt = match (arguments.prompt_file, arguments.prompt) {
        (Some(path), _) => Input::open(&path)?.whole(PROMPT_LIMIT_MIB)?,
        (None, Some(prompt)) if prompt == "-" => Input::open(prompt.as_ref())?.whole(PROMPT_LIMIT_MIB)?,
        (None, prompt) => prompt.unwrap_or_default(),
    };
    let loaded = arguments.model.load(chat)?;

    let mut generation = loaded.model.generate(&prompt, &options)?;
    if !arguments.json {
        // What only serves a reader goes to stderr, so that stdout is exactly the text.
        let echo = if !chat && io::stdout().is_terminal() && io::stderr().is_terminal() { &prompt[..] } else { "" };
        remark(inert(&echo.replace('\r', ""), &output::LAYOUT));
        if !output::stream(&mut generation)?.unwrap_or(echo.is_empty() || echo.ends_with('\n')) {
            remark('\n');
        }
    }
    let report = Report::new(generation.finish()?, &loaded);
    if arguments.json {
        output::json_line(&report)?;
    }
    remark(format_args!("{report}\n"));
    Ok(())
}
