//! `/v1/completions`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tilegpt::internals::{Prompt, text_of};
use tilegpt::{Model, Options};

use super::Server;
use super::choice::Progress;
use super::error::{ApiError, Result};
use super::fields::Fields;
use super::logprobs::Columns;
use super::order::Order;
use super::parameters::{Length, Parameters, take_alternatives};
use super::reply::Format;

const DEFAULT_MAX_TOKENS: usize = 16;

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string, a list of token ids, or a list of either")]
enum Prompts {
    Many(Vec<Input>),
    One(Input),
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Input {
    Text(String),
    Tokens(Vec<u32>),
}

#[derive(Clone)]
pub(super) struct Text {
    /// The prompt and its first token, until they have been sent, if they are to be.
    echo: Option<(Arc<str>, u32)>,
    has_logprobs: bool,
    /// Where the next token starts.
    offset: usize,
}

#[derive(Serialize)]
struct TextChoice {
    index: usize,
    text: String,
    logprobs: Option<Columns>,
    finish_reason: Option<&'static str>,
}

pub(super) fn read(server: &Server, mut fields: Fields) -> Result<Order<Text>> {
    let inputs = match fields.require("prompt")? {
        Prompts::Many(inputs) if inputs.is_empty() => return Err(ApiError::invalid("prompt", "the list is empty")),
        Prompts::Many(inputs) => inputs,
        Prompts::One(input) => vec![input],
    };
    let length = Length {
        max_tokens: fields.take("max_tokens")?.unwrap_or(DEFAULT_MAX_TOKENS),
        logprobs: take_alternatives(&mut fields, "logprobs")?,
        echo: fields.take("echo")?.unwrap_or(false),
    };
    let parameters = Parameters::take(&mut fields, length)?;
    fields.refuse_the_rest()?;

    let schema = parameters.schema.as_ref().map(ToString::to_string);
    let options = schema.into_iter().fold(parameters.options.clone(), Options::json_schema);
    let mut order = Order::new(server, parameters, "prompt", inputs.len())?;
    for input in &inputs {
        let prompt = match input {
            Input::Text(text) => Prompt::Text(text),
            Input::Tokens(tokens) => Prompt::Tokens(tokens),
        };
        let continuation = order.prepare(server, prompt, &options)?;
        let tokens = &continuation.completion.prompt_tokens;
        let echo = match input {
            _ if !length.echo => None,
            Input::Text(text) => Some((text.as_str().into(), tokens[0])),
            Input::Tokens(_) => Some((text_of(&server.model, tokens)?.into(), tokens[0])),
        };
        order.prompts.push((continuation, Text { echo, has_logprobs: length.logprobs.is_some(), offset: 0 }));
    }
    Ok(order)
}

impl Text {
    fn choice(&mut self, model: &Model, mut progress: Progress) -> TextChoice {
        let echo = self.echo.take();
        let logprobs = self.has_logprobs.then(|| {
            let (mut columns, offset) = (Columns::default(), &mut self.offset);
            // The tokenizer may have added the first token.
            echo.iter().for_each(|(text, first)| columns.push(model, *first, None, offset, |it| text.starts_with(it)));
            progress.prompt_logprobs.iter().for_each(|it| columns.push(model, it.token, Some(it), offset, |_| true));
            progress.logprobs.iter().for_each(|it| columns.push(model, it.token, Some(it), offset, |_| false));
            columns
        });
        if let Some((prompt, _)) = echo {
            progress.text.insert_str(0, &prompt);
        }
        TextChoice { index: progress.index, finish_reason: progress.finish_reason(), text: progress.text, logprobs }
    }
}

impl Format for Text {
    const ID_PREFIX: &str = "cmpl";
    const OBJECT: &str = "text_completion";
    const CHUNK_OBJECT: &str = "text_completion";

    fn whole(mut self, model: &Model, progress: Progress) -> impl Serialize {
        self.choice(model, progress)
    }

    fn chunks(&mut self, model: &Model, progress: Progress) -> Vec<impl Serialize + use<>> {
        vec![self.choice(model, progress)]
    }
}
