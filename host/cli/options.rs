//! The flags that say how to continue a prompt.

use tilegpt::Options;

use crate::failure::Failure;

#[derive(clap::Args)]
#[command(next_help_heading = "Generation")]
pub struct OptionArguments {
    /// Stop after this many tokens [default: 64, or 512 for a chat]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    max_tokens: Option<usize>,

    /// Divide the logits by this; 0 always takes the likeliest token [default: 0.8]
    #[arg(long, value_name = "T", allow_hyphen_values = true)]
    temperature: Option<f32>,

    /// Draw only from the K likeliest tokens; 0 keeps all [default: 50]
    #[arg(long, value_name = "K", allow_negative_numbers = true)]
    top_k: Option<usize>,

    /// Draw only from the fewest likeliest tokens whose probabilities sum to P [default: 1]
    #[arg(long, value_name = "P", allow_hyphen_values = true)]
    top_p: Option<f32>,

    /// Above 1, make the tokens that the text already has less likely [default: 1]
    #[arg(long, value_name = "R", allow_hyphen_values = true)]
    repetition_penalty: Option<f32>,

    /// Make the draws repeatable [default: random]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    seed: Option<u64>,

    /// End just before this text; may be given more than once
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    stop: Vec<String>,

    /// Open a chat with this system message; in generate, it implies --chat
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub system: Option<String>,
}

impl OptionArguments {
    /// The options, checked before any time is spent on a model.
    pub fn options(self, chat: bool) -> Result<Options, Failure> {
        let max_tokens = self.max_tokens.unwrap_or(if chat { 512 } else { 64 });
        let mut options = Options::default().chat(chat).max_tokens(max_tokens);
        options = self.temperature.into_iter().fold(options, Options::temperature);
        options = self.top_k.into_iter().fold(options, Options::top_k);
        options = self.top_p.into_iter().fold(options, Options::top_p);
        options = self.repetition_penalty.into_iter().fold(options, Options::repetition_penalty);
        options = self.seed.into_iter().fold(options, Options::seed);
        options = self.stop.into_iter().fold(options, Options::stop);
        options = self.system.into_iter().fold(options, Options::system);
        options.check()?;
        Ok(options)
    }
}
