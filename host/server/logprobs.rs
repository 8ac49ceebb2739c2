//! Log-probabilities in OpenAI's two shapes.

use serde::{Serialize, Serializer};
use tilegpt::internals::special_token;
use tilegpt::{Logprob, Model};

/// What OpenAI reports for a token that has no chance. JSON has no infinity.
const LOWEST: f32 = -9999.0;

/// A completion's. The first token of a prompt has none.
#[derive(Default, Serialize)]
pub(super) struct Columns {
    tokens: Vec<String>,
    token_logprobs: Vec<Option<f32>>,
    top_logprobs: Vec<Option<Alternatives>>,
    /// In characters, from the start of the choice's text.
    text_offset: Vec<usize>,
}

/// A JSON object, from each token's name to its log-probability.
struct Alternatives(Vec<(String, f32)>);

/// A chat's.
#[derive(Serialize)]
pub(super) struct Rows {
    content: Vec<Row>,
    refusal: (),
}

#[derive(Serialize)]
struct Row {
    #[serde(flatten)]
    chosen: Candidate,
    top_logprobs: Vec<Candidate>,
}

#[derive(Serialize)]
struct Candidate {
    token: String,
    logprob: f32,
    bytes: Vec<u8>,
}

impl Columns {
    /// Adds a token that starts at `offset`, and moves that past it. `is_spelt` says if the text has a special token.
    pub fn push(
        &mut self,
        model: &Model,
        token: u32,
        logprob: Option<&Logprob>,
        offset: &mut usize,
        is_spelt: impl FnOnce(&str) -> bool,
    ) {
        let bytes = model.token_bytes(token);
        let name = name(&bytes);
        self.text_offset.push(*offset);
        if special_token(model, &name).is_none() || is_spelt(&name) {
            let starts_a_character = |byte: &&u8| !(0x80..0xc0).contains(*byte);
            *offset += bytes.iter().filter(starts_a_character).count();
        }
        self.tokens.push(name);
        self.token_logprobs.push(logprob.map(|it| it.logprob.max(LOWEST)));
        self.top_logprobs.push(logprob.map(|it| Alternatives::new(model, it)));
    }
}

impl Alternatives {
    /// The chosen token is always among them. Of two that have one name, the likelier stands.
    fn new(model: &Model, logprob: &Logprob) -> Self {
        let mut named: Vec<(String, f32)> = Vec::new();
        for &(token, value) in logprob.top.iter().chain([&(logprob.token, logprob.logprob)]) {
            let name = name(&model.token_bytes(token));
            if named.iter().all(|(known, _)| *known != name) {
                named.push((name, value.max(LOWEST)));
            }
        }
        Self(named)
    }
}

impl Serialize for Alternatives {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

impl Rows {
    pub fn new(model: &Model, logprobs: &[Logprob]) -> Self {
        let candidate = |&(token, logprob): &(u32, f32)| {
            let bytes = model.token_bytes(token);
            Candidate { token: name(&bytes), logprob: logprob.max(LOWEST), bytes }
        };
        let row = |it: &Logprob| Row {
            chosen: candidate(&(it.token, it.logprob)),
            top_logprobs: it.top.iter().map(candidate).collect(),
        };
        Self { content: logprobs.iter().map(row).collect(), refusal: () }
    }
}

/// A token's text, or if it holds part of a character, its bytes as OpenAI spells them.
fn name(bytes: &[u8]) -> String {
    str::from_utf8(bytes).map_or_else(|_| format!("bytes:{}", bytes.escape_ascii()), str::to_owned)
}
