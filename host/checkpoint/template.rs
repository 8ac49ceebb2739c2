//! A checkpoint's chat template, rendered as transformers renders it.

use minijinja::syntax::SyntaxConfig;
use minijinja::{Environment, ErrorKind, Value, context};
use serde::Deserialize;

use super::{Checkpoint, Settings, read_bounded};
use crate::error::{Error, Result};

const NAME: &str = "chat_template";
const LIMIT_MIB: usize = 1;
/// The instructions that a rendering may take. Real templates take a few hundred for each message.
const FUEL: u64 = 10_000_000;
const SPECIAL_TOKENS: [&str; 7] =
    ["bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"];

#[derive(Clone)]
pub(crate) struct Message {
    pub role: &'static str,
    pub content: String,
}

/// The template, or why there is none. That is no error until somebody chats.
pub(crate) struct Template(Result<Environment<'static>, String>);

#[derive(Deserialize)]
#[serde(untagged)]
enum Sources {
    One(String),
    Named(Vec<NamedSource>),
}

#[derive(Deserialize)]
struct NamedSource {
    name: String,
    template: String,
}

impl Template {
    /// Reads `chat_template.jinja`, or else the template in `tokenizer_config.json`.
    pub fn read(checkpoint: &Checkpoint) -> Result<Self> {
        let settings = checkpoint.optional_settings("tokenizer_config.json")?;
        let source = match (checkpoint.optional_file("chat_template.jinja")?, &settings) {
            (Some(path), _) => {
                let bytes = read_bounded(&path, LIMIT_MIB)?;
                Some(String::from_utf8(bytes).map_err(|error| Error::checkpoint(&path, error))?)
            }
            (None, Some(settings)) => default_source(settings)?,
            (None, None) => None,
        };
        let Some(source) = source else {
            return Ok(Self(Err(
                "the model has no chat template in chat_template.jinja or tokenizer_config.json".into()
            )));
        };
        let mut environment = compile(source).map_err(|error| explain(&error));
        if let (Ok(environment), Some(settings)) = (&mut environment, &settings) {
            for key in SPECIAL_TOKENS {
                // A token is its text, or an object that holds it.
                let token = settings.get::<serde_json::Value>(key)?.unwrap_or_default();
                if let Some(text) = token.as_str().or(token["content"].as_str()) {
                    environment.add_global(key, text);
                }
            }
        }
        Ok(Self(environment))
    }

    /// Says now if no conversation could be rendered.
    pub fn check(&self) -> Result<()> {
        self.environment().map(drop)
    }

    /// The conversation as the model expects it, up to where the assistant's next message starts.
    pub fn render(&self, messages: &[Message]) -> Result<String> {
        let messages: Value =
            messages.iter().map(|message| context!(role => message.role, content => &message.content)).collect();
        let variables = context!(messages, add_generation_prompt => true, tools => (), documents => ());
        let rendered = self.environment()?.get_template(NAME).and_then(|template| template.render(variables));
        rendered.map_err(|error| Error::Chat { problem: explain(&error) })
    }

    fn environment(&self) -> Result<&Environment<'static>> {
        self.0.as_ref().map_err(|problem| Error::Chat { problem: problem.clone() })
    }
}

fn default_source(settings: &Settings) -> Result<Option<String>> {
    Ok(settings.get(NAME)?.and_then(|sources| match sources {
        Sources::One(source) => Some(source),
        Sources::Named(all) => all.into_iter().find(|source| source.name == "default").map(|source| source.template),
    }))
}

fn compile(source: String) -> Result<Environment<'static>, minijinja::Error> {
    let refuse = |message: String| minijinja::Error::new(ErrorKind::InvalidOperation, message);
    let mut environment = Environment::new();
    environment.set_syntax(SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build()?);
    environment.set_fuel(Some(FUEL));
    environment.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    environment.add_function("raise_exception", move |message: String| Err::<String, _>(refuse(message)));
    environment.add_function("strftime_now", move |format: String| {
        jiff::fmt::strtime::format(format, &jiff::Zoned::now()).map_err(|error| refuse(error.to_string()))
    });
    environment.add_template_owned(NAME, without_generation_tags(source))?;
    Ok(environment)
}

/// transformers' own `generation` block only marks text for training, and renders its body.
fn without_generation_tags(mut source: String) -> String {
    for opening in ["{% ", "{%- "] {
        source = source.replace(&format!("{opening}generation "), &format!("{opening}if true "));
        source = source.replace(&format!("{opening}endgeneration "), &format!("{opening}endif "));
    }
    source
}

fn explain(error: &minijinja::Error) -> String {
    format!("the chat template failed: {error}").replace('\n', " ")
}
