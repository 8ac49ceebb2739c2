//! Where byte-level tokenizers may cut a text before they merge its bytes.

use serde_json::{Value, json};

const CONTRACTION: &str = "(?i:'s|'t|'re|'ve|'m|'ll|'d)";
/// What may come before a word's letters.
const LEAD: &str = r"[^\r\n\p{L}\p{N}]?";
const UPPER: &str = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]";
const LOWER: &str = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]";
const SPACES: &str = r"\s*[\r\n]+|\s+(?!\S)|\s+";

/// A way to cut, named for the first model that had it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Words {
    Gpt2,
    SmolLm,
    Qwen2,
    Llama3,
    Gpt4o,
    Tekken,
}

impl Words {
    /// Its normalizer and its pre-tokenizer, as `tokenizer.json` has them.
    pub fn steps(self, prefix_space: bool) -> (Value, Value) {
        let letters =
            |digits| format!(r"{CONTRACTION}|{LEAD}\p{{L}}+|\p{{N}}{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{SPACES}");
        let cased = |end: &str, digits| {
            let word = format!("{LEAD}{UPPER}*{LOWER}+{end}|{LEAD}{UPPER}+{LOWER}*{end}");
            format!(r"{word}|\p{{N}}{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{SPACES}")
        };
        let split = |pattern| json!({ "type": "Split", "pattern": { "Regex": pattern }, "behavior": "Isolated", "invert": false });
        let first = match self {
            Self::Gpt2 => None,
            Self::SmolLm => Some(json!({ "type": "Digits", "individual_digits": true })),
            Self::Qwen2 => Some(split(letters(""))),
            Self::Llama3 => Some(split(letters("{1,3}"))),
            Self::Gpt4o => Some(split(cased(&format!("{CONTRACTION}?"), "{1,3}"))),
            Self::Tekken => Some(split(cased("", ""))),
        };
        let steps =
            Vec::from_iter(first.into_iter().chain([bytes(prefix_space, matches!(self, Self::Gpt2 | Self::SmolLm))]));
        (
            json!((self == Self::Qwen2).then(|| json!({ "type": "NFC" }))),
            json!({ "type": "Sequence", "pretokenizers": steps }),
        )
    }
}

/// The step between text and the letters that stand for its bytes. It `cuts` as GPT-2 does, or not at all.
pub(super) fn bytes(prefix_space: bool, cuts: bool) -> Value {
    json!({ "type": "ByteLevel", "add_prefix_space": prefix_space, "trim_offsets": false, "use_regex": cuts })
}
