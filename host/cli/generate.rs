//! `tilegpt generate`.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;
use std::time::Instant;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use tilegpt::{Dtype, Generation, Model, Options};

use crate::device::DeviceChoice;
use crate::failure::Failure;
use crate::report::Report;
use crate::{prompt, remark};

#[derive(clap::Args)]
pub struct Arguments {
    /// The text to continue; with none, the model begins from its start token
    prompt: Option<String>,

    /// Read the prompt from a file, or from stdin if it is "-"
    #[arg(long, value_name = "FILE", conflicts_with = "prompt")]
    prompt_file: Option<PathBuf>,

    /// A model's id on the Hugging Face hub, or a folder with config.json, tokenizer.json and model.safetensors
    #[arg(long, value_name = "ID|DIR", default_value = "openai-community/gpt2")]
    model: PathBuf,

    /// Where to run; auto takes the first GPU if it can, and otherwise the CPU
    #[arg(long, value_name = "auto|cpu|cuda[:N]", default_value = "auto")]
    device: DeviceChoice,

    /// The type of the weights on the device
    #[arg(long, default_value = "f16", value_parser = dtype())]
    dtype: Dtype,

    /// Stop after this many tokens
    #[arg(long, value_name = "N", default_value_t = 64, allow_negative_numbers = true)]
    max_tokens: usize,

    /// Only 0 is supported, which always takes the likeliest token
    #[arg(long, value_name = "T", default_value = "0", allow_negative_numbers = true, value_parser = temperature)]
    temperature: f32,

    /// Print one JSON object at the end, with the tokens, text and timing
    #[arg(long)]
    json: bool,
}

fn dtype() -> impl TypedValueParser<Value = Dtype> {
    PossibleValuesParser::new(["f16", "bf16"]).map(|name| if name == "f16" { Dtype::F16 } else { Dtype::Bf16 })
}

fn temperature(text: &str) -> Result<f32, &'static str> {
    text.parse().ok().filter(|&value| value == 0.0).ok_or("only 0 (greedy decoding) is supported")
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    let prompt = match &arguments.prompt_file {
        Some(path) => prompt::read(path)?,
        None => arguments.prompt.unwrap_or_default(),
    };
    let start = Instant::now();
    let device = arguments.device.open()?;
    let model = Model::load(&arguments.model, &device, arguments.dtype)?;
    let load_time = start.elapsed();

    let mut generation = model.generate(&prompt, &Options::default().max_tokens(arguments.max_tokens))?;
    if !arguments.json {
        stream(&prompt, &mut generation)?;
    }
    let report = Report::new(generation.finish()?, &device, load_time);
    if arguments.json {
        writeln!(io::stdout(), "{}", serde_json::to_string(&report).map_err(io::Error::from)?)?;
    }
    remark(format_args!("{report}\n"));
    Ok(())
}

/// Prints the continuation as it is made. What only serves a reader goes to stderr, so that stdout is exactly the text.
fn stream(prompt: &str, generation: &mut Generation<'_>) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    let mut mid_line = false;
    if stdout.is_terminal() && io::stderr().is_terminal() && !prompt.is_empty() {
        remark(prompt);
        mid_line = !prompt.ends_with('\n');
    }
    // A failure is left for `finish` to report, on a line of its own.
    for text in generation.map_while(Result::ok) {
        stdout.write_all(text.as_bytes())?;
        stdout.flush()?;
        mid_line = !text.ends_with('\n');
    }
    if mid_line {
        remark('\n');
    }
    Ok(())
}
