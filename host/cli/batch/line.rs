//! A line of `--prompts`.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tilegpt::internals::{Conversation, Entry, EntryPrompt};

use crate::options::OptionArguments;

/// Reads lines in turn.
pub struct Parser {
    flags: Settings,
    /// How many lines have been good.
    count: usize,
    /// The warnings that have been given, each once.
    warned: BTreeSet<String>,
    /// Those that are yet to be shown.
    pub warnings: Vec<String>,
}

#[derive(Clone)]
struct Settings {
    options: OptionArguments,
    chat: bool,
}

impl Parser {
    pub fn new(options: OptionArguments, chat: bool) -> Self {
        Self { flags: Settings { options, chat }, count: 0, warned: BTreeSet::new(), warnings: Vec::new() }
    }

    /// What to run, and the line's `id`.
    pub fn parse(&mut self, line: &str) -> Result<(Entry, Option<Value>), String> {
        const NO_PROMPT: &str = r#"not an object with a "prompt" string or a "messages" list"#;
        let line = serde_json::from_str(line).map_err(|error| format!("not JSON, at column {}", error.column()))?;
        let Value::Object(mut line) = line else { return Err(NO_PROMPT.to_owned()) };
        for name in line.keys().filter(|name| self.flags.clone().set(name, &Value::Null).is_some()).collect::<Vec<_>>()
        {
            self.warn(format!(r#""{name}" is ignored here, and on any later line; put it in "options""#));
        }
        // Data sets have an `options` of their own, which may be a list.
        let own = line.get("options").and_then(Value::as_object).cloned().unwrap_or_default();
        let Settings { options, mut chat } = self.settings(&own)?;

        let prompt = match (line.remove("prompt"), line.remove("messages")) {
            (Some(Value::String(text)), messages) => {
                if messages.is_some_and(|messages| !messages.is_null()) {
                    self.warn(r#""messages" is ignored beside "prompt", here and on any later line"#.to_owned());
                }
                EntryPrompt::Text(text)
            }
            (None | Some(Value::Null), Some(Value::Array(messages))) => {
                let mut conversation = Conversation::from_openai(messages)?;
                if let Some(system) = options.system.as_ref().filter(|_| conversation.messages[0]["role"] != "system") {
                    conversation.messages.insert(0, json!({ "role": "system", "content": system }));
                }
                chat = true;
                EntryPrompt::Conversation(conversation)
            }
            _ => return Err(NO_PROMPT.to_owned()),
        };
        let options = options.options(chat).map_err(|failure| failure.to_string())?;
        // A line's own seed gives the draws that it would give alone.
        let index = if own.get("seed").is_some_and(Value::is_number) { 0 } else { self.count };
        self.count += 1;
        Ok((Entry { prompt, options, index }, line.remove("id")))
    }

    /// The flags, with a line's own options in their place.
    fn settings(&mut self, own: &Map<String, Value>) -> Result<Settings, String> {
        let (mut settings, is_given) =
            (self.flags.clone(), |name: &&str| own.get(*name).is_some_and(|it| !it.is_null()));
        match ["json_schema", "regex", "choice"].into_iter().filter(is_given).count() {
            0 => {}
            1 => (settings.options.json_schema, settings.options.regex, settings.options.choice) = Default::default(),
            _ => return Err("options may have only one of json_schema, regex and choice".to_owned()),
        }
        for (name, value) in own {
            match settings.set(name, value) {
                Some(outcome) => outcome.map_err(|error| format!("options.{name}: {error}"))?,
                None => self.warn(format!("options.{name} is no option, and is ignored here and on any later line")),
            }
        }
        settings.chat |= settings.options.system.is_some();
        Ok(settings)
    }

    fn warn(&mut self, warning: String) {
        const MOST: usize = 32;
        if self.warned.len() < MOST && self.warned.insert(warning.clone()) {
            self.warnings.push(warning);
        }
    }
}

impl Settings {
    /// `None` if no option has this name. Null leaves an option as it is.
    fn set(&mut self, name: &str, value: &Value) -> Option<serde_json::Result<()>> {
        let options = &mut self.options;
        let listed = || if value.is_string() { json!([value]) } else { value.clone() };
        Some(match name.replace('-', "_").as_str() {
            "chat" => read(&mut self.chat, value),
            "system" => read(&mut options.system, value),
            "max_tokens" => read(&mut options.max_tokens, value),
            "stop" => read(&mut options.stop, &listed()),
            "ignore_eos" => read(&mut options.ignore_eos, value),
            "temperature" => read(&mut options.temperature, value),
            "top_k" => read(&mut options.top_k, value),
            "top_p" => read(&mut options.top_p, value),
            "min_p" => read(&mut options.min_p, value),
            "repetition_penalty" => read(&mut options.repetition_penalty, value),
            "presence_penalty" => read(&mut options.presence_penalty, value),
            "frequency_penalty" => read(&mut options.frequency_penalty, value),
            "logit_bias" => {
                let mut biases = BTreeMap::from_iter(options.logit_bias.drain(..));
                read(&mut biases, value).map(|()| options.logit_bias.extend(biases))
            }
            "seed" => read(&mut options.seed, value),
            "logprobs" => read(&mut options.logprobs, value),
            "json_schema" => read(&mut options.json_schema, &json!((!value.is_null()).then(|| value.to_string()))),
            "regex" => read(&mut options.regex, value),
            "choice" => read(&mut options.choice, &listed()),
            _ => return None,
        })
    }
}

fn read<T: DeserializeOwned>(option: &mut T, value: &Value) -> serde_json::Result<()> {
    if !value.is_null() {
        *option = T::deserialize(value)?;
    }
    Ok(())
}
