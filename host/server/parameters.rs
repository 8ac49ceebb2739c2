//! The fields that completions and chats have in common.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tilegpt::Options;

use super::error::{ApiError, Result};
use super::fields::Fields;

const MOST_SAMPLES: usize = 128;
const MOST_STOPS: usize = 32;
const LONGEST_STOP: usize = 1024;

pub(super) struct Parameters {
    /// All but the constraint, which depends on a chat's tools.
    pub options: Options,
    pub length: Length,
    /// What `response_format` asks the answer to fit.
    pub schema: Option<Value>,
    /// How many choices each prompt gets.
    pub n: usize,
    pub stream: bool,
    pub include_usage: bool,
}

/// How much a choice holds, which the two routes ask for in different words.
#[derive(Clone, Copy)]
pub(super) struct Length {
    pub max_tokens: usize,
    /// How many alternatives each token has, if log-probabilities are wanted.
    pub logprobs: Option<usize>,
    /// Whether the prompt comes back too.
    pub echo: bool,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
enum Stop {
    One(String),
    Many(Vec<String>),
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
enum ResponseFormat {
    // With braces, so that a `schema` beside the type is refused.
    Text {},
    JsonObject {},
    JsonSchema { json_schema: NamedSchema },
}

/// It is enforced whether or not it is `strict`.
#[derive(Deserialize)]
struct NamedSchema {
    schema: Value,
}

#[derive(Deserialize)]
struct StreamOptions {
    include_usage: Option<bool>,
}

impl Parameters {
    pub fn take(fields: &mut Fields, length: Length) -> Result<Self> {
        let n = fields.take("n")?.unwrap_or(1);
        if !(1..=MOST_SAMPLES).contains(&n) {
            return Err(ApiError::invalid(
                "n",
                format!("it is {n}, but must be from 1 to the limit of {MOST_SAMPLES}"),
            ));
        }
        let schema = fields.take("response_format")?.and_then(|format| match format {
            ResponseFormat::Text {} => None,
            ResponseFormat::JsonObject {} => Some(json!({"type": "object"})),
            ResponseFormat::JsonSchema { json_schema } => Some(json_schema.schema),
        });
        let include_usage = fields.take::<StreamOptions>("stream_options")?.and_then(|options| options.include_usage);
        let options = with_stops(sampling(fields)?, fields)?.max_tokens(length.max_tokens);
        let options =
            length.logprobs.into_iter().fold(options, |it, top| it.logprobs(top).prompt_logprobs(length.echo));
        Ok(Self {
            options,
            length,
            schema,
            n,
            stream: fields.take("stream")?.unwrap_or(false),
            include_usage: include_usage.unwrap_or(false),
        })
    }
}

/// The field `name`, as a number of alternatives to each token.
pub(super) fn take_alternatives(fields: &mut Fields, name: &str) -> Result<Option<usize>> {
    let top = fields.take(name)?;
    top.map(|top| checked(Options::default().logprobs(top), name).map(|_| top)).transpose()
}

fn sampling(fields: &mut Fields) -> Result<Options> {
    let mut options = Options::default().temperature(1.0).top_k(0);
    options = set(options, fields, "temperature", Options::temperature)?;
    // OpenAI takes a `top_p` of 0 for the likeliest token alone, and vLLM a `top_k` of -1 for all.
    options = set(options, fields, "top_p", |it, p: f32| it.top_p(if p == 0.0 { f32::MIN_POSITIVE } else { p }))?;
    options = match fields.take::<i64>("top_k")? {
        None | Some(-1) => options,
        Some(k) => options.top_k(k.try_into().map_err(|_| ApiError::invalid("top_k", "it must be at least -1"))?),
    };
    options = set(options, fields, "min_p", Options::min_p)?;
    options = set(options, fields, "repetition_penalty", Options::repetition_penalty)?;
    options = set(options, fields, "presence_penalty", Options::presence_penalty)?;
    options = set(options, fields, "frequency_penalty", Options::frequency_penalty)?;
    options = set(options, fields, "ignore_eos", Options::ignore_eos)?;
    // A seed may be signed or not.
    options = set(options, fields, "seed", |it, seed: i128| it.seed(seed as u64))?;
    set(options, fields, "logit_bias", |it, biases: BTreeMap<u32, f32>| {
        biases.into_iter().fold(it, |it, (token, bias)| it.logit_bias(token, bias))
    })
}

fn with_stops(options: Options, fields: &mut Fields) -> Result<Options> {
    let stops = match fields.take("stop")? {
        None => Vec::new(),
        Some(Stop::One(stop)) => vec![stop],
        Some(Stop::Many(stops)) => stops,
    };
    if stops.len() > MOST_STOPS || stops.iter().any(|stop| stop.len() > LONGEST_STOP) {
        return Err(ApiError::invalid("stop", format!("the limit is {MOST_STOPS} texts of {LONGEST_STOP} bytes each")));
    }
    checked(stops.into_iter().fold(options, Options::stop), "stop")
}

/// Applies the field `name`, if it is there.
fn set<T: DeserializeOwned>(
    options: Options,
    fields: &mut Fields,
    name: &str,
    setter: impl FnOnce(Options, T) -> Options,
) -> Result<Options> {
    match fields.take(name)? {
        Some(value) => checked(setter(options, value), name),
        None => Ok(options),
    }
}

/// Blames the field `name`, which was the last to be applied, if the options are out of range.
fn checked(options: Options, name: &str) -> Result<Options> {
    options.check().map_err(|error| ApiError::invalid(name, error))?;
    Ok(options)
}
