//! Finds the calls in an answer that comes in pieces. What is not a whole call of an offered function is content.

use serde::de::IgnoredAny;
use serde_json::Deserializer;

use super::{CALL, CALL_END, Delta, Format, PYTHON_TAG, Tools};

/// As in OpenAI's ids.
const ID_LETTERS: usize = 24;

#[derive(Clone)]
pub(super) struct Calls {
    format: Format,
    names: Vec<String>,
    is_parallel: bool,
    count: usize,
    held: String,
    /// The answer has had content since its start or its last call.
    follows_content: bool,
    /// What is held ends inside a call's object, so only a closing brace can complete it.
    is_in_object: bool,
}

struct Call {
    name: String,
    arguments: String,
}

/// Why no call starts at some place.
enum Miss {
    /// More text may complete a marker.
    InMarker,
    /// More text may complete the object.
    InObject,
    Content,
}

impl Calls {
    pub fn new(format: Format, tools: &Tools) -> Self {
        let (names, is_parallel) = (tools.functions.iter().map(|it| it.name.clone()).collect(), tools.is_parallel);
        Self { format, names, is_parallel, count: 0, held: String::new(), follows_content: false, is_in_object: false }
    }

    pub fn has_any(&self) -> bool {
        self.count > 0
    }

    pub fn split(&mut self, piece: &str, is_last: bool) -> Vec<Delta> {
        let mut deltas = Vec::new();
        self.held += piece;
        if self.is_in_object && !is_last && !piece.contains('}') {
            return deltas;
        }
        loop {
            let start = self.held.len() - self.held.trim_start().len();
            let text = &self.held[start..];
            let outcome = self.scan(text, is_last);
            self.is_in_object = matches!(outcome, Err(Miss::InObject));
            let length = match outcome {
                Ok((Call { name, arguments }, rest)) => {
                    let id = "call_".chars().chain(std::iter::repeat_with(fastrand::alphanumeric).take(ID_LETTERS));
                    deltas.push(Delta::Call { index: self.count, id: id.collect(), name, arguments });
                    (self.held, self.count, self.follows_content) = (rest.to_owned(), self.count + 1, false);
                    continue;
                }
                Err(Miss::InMarker | Miss::InObject) if !is_last => return deltas,
                Err(_) if text.is_empty() => match is_last && (self.follows_content || self.count == 0) {
                    true => self.held.len(),
                    false => 0,
                },
                Err(_) => {
                    let next = text.match_indices('<').map(|(place, _)| place).find(|&place| place > 0);
                    start + text[..next.unwrap_or(text.len())].trim_end().len()
                }
            };
            if length == 0 {
                return deltas;
            }
            self.follows_content = true;
            match (deltas.last_mut(), self.held.drain(..length)) {
                (Some(Delta::Content(content)), text) => content.extend(text),
                (_, text) => deltas.push(Delta::Content(text.collect())),
            }
        }
    }

    /// The call that `text` starts with, and what follows it.
    fn scan<'a>(&self, text: &'a str, is_last: bool) -> Result<(Call, &'a str), Miss> {
        if self.has_any() && !self.is_parallel {
            return Err(Miss::Content);
        }
        if self.format == Format::Hermes {
            let (call, rest) = self.call(after(text, CALL)?)?;
            return match after(rest, CALL_END) {
                Err(Miss::InMarker) if is_last => Ok((call, "")),
                rest => Ok((call, rest?)),
            };
        }
        let text = text.strip_prefix(';').filter(|_| self.has_any() && !self.follows_content).unwrap_or(text);
        match after(text, PYTHON_TAG) {
            Err(Miss::Content) if !self.follows_content => self.call(text),
            rest => self.call(rest?),
        }
    }

    fn call<'a>(&self, text: &'a str) -> Result<(Call, &'a str), Miss> {
        let members = after(text, "{")?;
        let (_, rest) = json(text.trim_start())?;
        let call = read_members(members).filter(|call| self.names.contains(&call.name));
        Ok((call.ok_or(Miss::Content)?, rest))
    }
}

fn after<'a>(text: &'a str, marker: &str) -> Result<&'a str, Miss> {
    let text = text.trim_start();
    text.strip_prefix(marker).ok_or(if marker.starts_with(text) { Miss::InMarker } else { Miss::Content })
}

/// The JSON value that `text` starts with, as it is spelt, and what follows it.
fn json(text: &str) -> Result<(&str, &str), Miss> {
    let mut values = Deserializer::from_str(text).into_iter::<IgnoredAny>();
    match values.next() {
        Some(Ok(_)) => Ok(text.split_at(values.byte_offset())),
        // serde_json takes a number that is cut short, such as `1e`, for an error of syntax.
        Some(Err(error)) if error.is_eof() || text.ends_with(['-', '+', '.', 'e', 'E']) => Err(Miss::InObject),
        _ => Err(Miss::Content),
    }
}

/// Reads a valid object from after its opening brace. The arguments keep their spelling, so that no number is rounded.
fn read_members(mut text: &str) -> Option<Call> {
    let (mut name, mut arguments) = (None, None);
    loop {
        let (key, rest) = json(text).ok()?;
        let (value, rest) = json(after(rest, ":").ok()?.trim_start()).ok()?;
        match key.trim_start() {
            r#""name""# if name.is_none() => name = Some(serde_json::from_str(value).ok()?),
            r#""arguments""# | r#""parameters""# if arguments.is_none() && value.starts_with('{') => {
                arguments = Some(value)
            }
            r#""type""# if value == r#""function""# => {}
            _ => return None,
        }
        let Ok(rest) = after(rest, ",") else { break };
        text = rest;
    }
    Some(Call { name: name?, arguments: arguments.unwrap_or("{}").to_owned() })
}
