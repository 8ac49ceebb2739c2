//! Sequences that follow a JSON schema, to be run beside those that are timed.

use anyhow::{Result, ensure};
use rand::seq::IndexedRandom;
use serde_json::json;
use tilegpt::internals::{Constraint, Engine, Grammar, Grammars, Request};

use super::{Answer, answers};

/// One sequence in so many is constrained.
const SHARE: usize = 8;
const LETTERS: &[u8] = b"  eeettaaooiinnsshrdlcumwfgypbvkETAOIN0123456789.,:\"{}";

pub(super) struct Constrained {
    tokens: Vec<Vec<u8>>,
    grammar: Grammar,
}

impl Constrained {
    /// The vocabulary is the 256 bytes, then random words, and last the end token. The schema's list is too long for
    /// any sequence to reach its end.
    pub fn new(vocabulary: usize) -> Result<Self> {
        let word =
            |_| Vec::from_iter((0..rand::random_range(2..12)).flat_map(|_| LETTERS.choose(&mut rand::rng()).copied()));
        let tokens = Vec::from_iter((0..=u8::MAX).map(|byte| vec![byte]).chain((256..vocabulary).map(word)));
        let fields = json!({ "name": { "type": "string", "maxLength": 30 }, "age": { "type": "integer" } });
        let keys = ["name", "age"];
        let item = json!({ "type": "object", "properties": fields, "required": keys, "additionalProperties": false });
        let schema = json!({ "type": "array", "items": item, "minItems": 100 });
        let grammars = Grammars::new(tokens.clone(), &[vocabulary as u32 - 1]).map_err(anyhow::Error::msg)?;
        Ok(Self { tokens, grammar: grammars.compile(&Constraint::JsonSchema(schema.to_string()))? })
    }

    /// Constrains the first of the requests, runs them all, and returns the answers of the others.
    pub fn answers(&self, engine: &Engine, mut requests: Vec<Request>) -> Result<Vec<Answer>> {
        let count = requests.len() / SHARE;
        requests[..count].iter_mut().for_each(|request| request.grammar = Some(self.grammar.clone()));
        let mut answers = answers(engine, requests)?;
        let free = answers.split_off(count);
        let last = free.iter().flat_map(|answer| &answer.times).max();
        for Answer { tokens, times, .. } in answers {
            let text = Vec::from_iter(tokens.iter().flat_map(|&token| &self.tokens[token as usize]).copied());
            let parsed = serde_json::from_slice::<serde_json::Value>(&text);
            ensure!(parsed.is_err_and(|error| error.is_eof()), "a constrained text is not the start of JSON");
            ensure!(times.get(1) <= last, "a constrained sequence made no token beside the others");
        }
        Ok(free)
    }
}
