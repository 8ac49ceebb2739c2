//! The flags that say how to continue a prompt.

use tilegpt::Options;

use crate::failure::Failure;
use crate::input::{Input, PROMPT_LIMIT_MIB};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Generation")]
pub struct OptionArguments {
    /// Stop after this many tokens [default: 64, or 512 for a chat]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub max_tokens: Option<usize>,

    /// Divide the logits by this; 0 always takes the likeliest token [default: 0.8]
    #[arg(long, value_name = "T", allow_hyphen_values = true)]
    pub temperature: Option<f32>,

    /// Draw only from the K likeliest tokens; 0 keeps all [default: 50]
    #[arg(long, value_name = "K", allow_negative_numbers = true)]
    pub top_k: Option<usize>,

    /// Draw only from the fewest likeliest tokens whose probabilities sum to P [default: 1]
    #[arg(long, value_name = "P", allow_hyphen_values = true)]
    pub top_p: Option<f32>,

    /// Draw only from the tokens with at least P of the likeliest one's probability [default: 0]
    #[arg(long, value_name = "P", allow_hyphen_values = true)]
    pub min_p: Option<f32>,

    /// Above 1, make the tokens that the text already has less likely [default: 1]
    #[arg(long, value_name = "R", allow_hyphen_values = true)]
    pub repetition_penalty: Option<f32>,

    /// Take this, from -2 to 2, from the logit of each token already generated [default: 0]
    #[arg(long, value_name = "X", allow_hyphen_values = true)]
    pub presence_penalty: Option<f32>,

    /// Take this, from -2 to 2, from a token's logit for each time it was generated [default: 0]
    #[arg(long, value_name = "X", allow_hyphen_values = true)]
    pub frequency_penalty: Option<f32>,

    /// Add BIAS, from -100 to 100, to the logit of the token ID; may be given more than once
    #[arg(long, value_name = "ID=BIAS", value_parser = parse_bias)]
    pub logit_bias: Vec<(u32, f32)>,

    /// Make the draws repeatable [default: random]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub seed: Option<u64>,

    /// End just before this text; may be given more than once
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub stop: Vec<String>,

    /// Go on past the model's end token
    #[arg(long)]
    pub ignore_eos: bool,

    /// Write only JSON that fits the schema in this file
    #[arg(long, value_name = "FILE", value_parser = read_schema, conflicts_with_all = ["regex", "choice"])]
    pub json_schema: Option<String>,

    /// Write only a text that this regular expression matches from end to end
    #[arg(long, value_name = "PATTERN", allow_hyphen_values = true, conflicts_with = "choice")]
    pub regex: Option<String>,

    /// Write only this text, or that of another --choice
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub choice: Vec<String>,

    /// Add to JSON output each token's log-probability, and those of the N likeliest, up to 20
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    pub logprobs: Option<usize>,

    /// Open a chat with this system message; in generate, it implies --chat
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub system: Option<String>,
}

impl OptionArguments {
    /// The options, checked before any time is spent on a model.
    pub fn options(&self, chat: bool) -> Result<Options, Failure> {
        let max_tokens = self.max_tokens.unwrap_or(if chat { 512 } else { 64 });
        let mut options = Options::default().chat(chat).max_tokens(max_tokens).ignore_eos(self.ignore_eos);
        options = self.temperature.into_iter().fold(options, Options::temperature);
        options = self.top_k.into_iter().fold(options, Options::top_k);
        options = self.top_p.into_iter().fold(options, Options::top_p);
        options = self.min_p.into_iter().fold(options, Options::min_p);
        options = self.repetition_penalty.into_iter().fold(options, Options::repetition_penalty);
        options = self.presence_penalty.into_iter().fold(options, Options::presence_penalty);
        options = self.frequency_penalty.into_iter().fold(options, Options::frequency_penalty);
        options = self.logit_bias.iter().fold(options, |options, &(token, bias)| options.logit_bias(token, bias));
        options = self.seed.into_iter().fold(options, Options::seed);
        options = self.stop.iter().fold(options, Options::stop);
        options = self.json_schema.iter().fold(options, Options::json_schema);
        options = self.regex.iter().fold(options, Options::regex);
        options = if self.choice.is_empty() { options } else { options.choices(&self.choice) };
        options = self.logprobs.into_iter().fold(options, Options::logprobs);
        options = self.system.iter().fold(options, Options::system);
        options.check()?;
        Ok(options)
    }
}

fn parse_bias(text: &str) -> Result<(u32, f32), &'static str> {
    let parsed = text.split_once('=').and_then(|(token, bias)| token.parse().ok().zip(bias.parse().ok()));
    parsed.ok_or("expected a token's id and a number, as in 198=-5")
}

fn read_schema(path: &str) -> Result<String, String> {
    Input::open(path.as_ref()).and_then(|input| input.whole(PROMPT_LIMIT_MIB)).map_err(|failure| failure.to_string())
}
