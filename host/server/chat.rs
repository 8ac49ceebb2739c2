//! `/v1/chat/completions`.

use serde::Serialize;
use serde_json::{Map, Value, json};
use tilegpt::internals::{Conversation, Prompt, render};
use tilegpt::{Model, Options};

use super::Server;
use super::choice::Progress;
use super::error::{ApiError, Result};
use super::fields::Fields;
use super::logprobs::Rows;
use super::order::Order;
use super::parameters::{Length, Parameters, take_alternatives};
use super::reply::Format;
use super::tools::{Delta, Plan, Splitter, Tools};

#[derive(Clone)]
pub(super) struct Assistant {
    splitter: Splitter,
    has_logprobs: bool,
    has_begun: bool,
}

#[derive(Serialize)]
struct ChatChoice {
    index: usize,
    #[serde(flatten)]
    said: Said,
    logprobs: Option<Rows>,
    finish_reason: Option<&'static str>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Said {
    Message(Value),
    Delta(Value),
}

pub(super) fn read(server: &Server, mut fields: Fields) -> Result<Order<Assistant>> {
    let messages = Conversation::from_openai(fields.require("messages")?);
    let mut conversation = messages.map_err(|problem| ApiError::invalid("messages", problem))?;
    conversation.keywords = fields.take::<Map<_, _>>("chat_template_kwargs")?.unwrap_or_default();
    let tools = Tools::new(fields.take("tools")?, fields.take("tool_choice")?, fields.take("parallel_tool_calls")?)?;
    conversation.tools = tools.offered();
    let length = length(&mut fields)?;
    let parameters = Parameters::take(&mut fields, length)?;
    fields.refuse_the_rest()?;

    let mut order = Order::new(server, parameters, "messages", 1)?;
    let Parameters { options, schema, .. } = &order.parameters;
    let prompt = render(&server.model, &conversation).map_err(|error| ApiError::of_prompt("messages", error))?;
    let Plan { grammar, kept_tokens, splitter } = server.dialect.plan(&tools, schema.as_ref(), &prompt)?;
    let options = grammar.into_iter().fold(options.clone().keep_tokens(kept_tokens), Options::lark);
    let continuation = order.prepare(server, Prompt::Rendered(&prompt), &options)?;
    order
        .prompts
        .push((continuation, Assistant { splitter, has_logprobs: length.logprobs.is_some(), has_begun: false }));
    Ok(order)
}

fn length(fields: &mut Fields) -> Result<Length> {
    let (older, newer) = (fields.take("max_tokens")?, fields.take("max_completion_tokens")?);
    let logprobs = match (fields.take("logprobs")?, take_alternatives(fields, "top_logprobs")?) {
        (Some(true), top) => Some(top.unwrap_or(0)),
        (_, None | Some(0)) => None,
        (_, Some(_)) => return Err(ApiError::invalid("top_logprobs", "it needs `logprobs` to be true")),
    };
    Ok(Length { max_tokens: newer.or(older).unwrap_or(usize::MAX), logprobs, echo: false })
}

impl Assistant {
    /// The fields of a message that `progress` adds to.
    fn split(&mut self, progress: &Progress, is_streamed: bool) -> Value {
        let mut deltas = self.splitter.push(&progress.text);
        if progress.end.is_some() {
            deltas.extend(self.splitter.finish());
        }
        let (mut reasoning, mut content, mut calls) = (String::new(), String::new(), Vec::new());
        for delta in deltas {
            match delta {
                Delta::Reasoning(text) => reasoning += &text,
                Delta::Content(text) => content += &text,
                Delta::Call { index, id, name, arguments } => {
                    let mut call =
                        json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}});
                    if is_streamed {
                        call["index"] = index.into();
                    }
                    calls.push(call);
                }
            }
        }
        let mut message = json!({});
        if !std::mem::replace(&mut self.has_begun, true) {
            message = json!({"role": "assistant", "content": calls.is_empty().then_some(""), "refusal": null});
        }
        // Clients are divided over the name of the reasoning.
        for (name, text) in [("content", &content), ("reasoning", &reasoning), ("reasoning_content", &reasoning)] {
            if !text.is_empty() {
                message[name] = text.as_str().into();
            }
        }
        if !calls.is_empty() {
            message["tool_calls"] = calls.into();
        }
        message
    }

    fn finish_reason(&self, progress: &Progress) -> Option<&'static str> {
        progress.finish_reason().map(|it| if it == "stop" && self.splitter.has_calls() { "tool_calls" } else { it })
    }
}

impl Format for Assistant {
    const ID_PREFIX: &str = "chatcmpl";
    const OBJECT: &str = "chat.completion";
    const CHUNK_OBJECT: &str = "chat.completion.chunk";

    fn whole(mut self, model: &Model, progress: Progress) -> impl Serialize {
        let said = Said::Message(self.split(&progress, false));
        let logprobs = self.has_logprobs.then(|| Rows::new(model, &progress.logprobs));
        ChatChoice { index: progress.index, said, logprobs, finish_reason: self.finish_reason(&progress) }
    }

    /// The role and the finish reason each have a chunk of their own, since some clients read nothing else from those.
    fn chunks(&mut self, model: &Model, progress: Progress) -> Vec<impl Serialize + use<>> {
        let chunk = |delta, logprobs, finish_reason| ChatChoice {
            index: progress.index,
            said: Said::Delta(delta),
            logprobs,
            finish_reason,
        };
        let mut chunks = Vec::new();
        if !self.has_begun {
            chunks.push(chunk(self.split(&Progress::default(), true), None, None));
        }
        let delta = self.split(&progress, true);
        if delta != json!({}) || self.has_logprobs {
            chunks.push(chunk(delta, self.has_logprobs.then(|| Rows::new(model, &progress.logprobs)), None));
        }
        chunks.extend(self.finish_reason(&progress).map(|reason| chunk(json!({}), None, Some(reason))));
        chunks
    }
}
