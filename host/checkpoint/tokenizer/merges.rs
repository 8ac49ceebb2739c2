//! The tokenizer of a checkpoint that has only `vocab.json` and `merges.txt`. Its class supplies the rest.

use std::path::Path;

use serde_json::json;

use super::LIMIT_MIB;
use crate::checkpoint::{Settings, read_text};
use crate::error::{Error, Result};

/// Where Qwen2 may cut a text before it merges bytes.
const QWEN2_WORDS: &str = concat!(
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*",
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
);

/// `class` is transformers' name for the tokenizer, without its `Tokenizer` or `TokenizerFast`.
pub(super) fn read(
    vocabulary: &Path,
    merges: &Path,
    class: &str,
    settings: &Settings,
) -> Result<tokenizers::Tokenizer> {
    let prefix_space = settings.get("add_prefix_space")?.unwrap_or(false);
    let bytes = |cuts: bool| json!({ "type": "ByteLevel", "add_prefix_space": prefix_space, "trim_offsets": false, "use_regex": cuts });
    let (normalizer, pre_tokenizer) = match class {
        "GPT2" => (json!(null), bytes(true)),
        "Qwen2" => {
            let words = json!({ "type": "Split", "pattern": { "Regex": QWEN2_WORDS }, "behavior": "Isolated", "invert": false });
            (json!({ "type": "NFC" }), json!({ "type": "Sequence", "pretokenizers": [words, bytes(false)] }))
        }
        _ => {
            let problem =
                format!("only GPT-2's and Qwen2's tokenizers are read from this, and {class}'s needs a tokenizer.json");
            return Err(Error::checkpoint(vocabulary, problem));
        }
    };
    let ids: serde_json::Value = serde_json::from_str(&read_text(vocabulary, LIMIT_MIB)?)
        .map_err(|error| Error::checkpoint(vocabulary, format!("not JSON: {error}")))?;
    let text = read_text(merges, LIMIT_MIB)?;
    let pairs: Vec<_> = text.lines().filter(|line| !line.is_empty() && !line.starts_with("#version")).collect();
    let model = json!({ "type": "BPE", "vocab": ids, "merges": pairs });
    let whole =
        json!({ "normalizer": normalizer, "pre_tokenizer": pre_tokenizer, "decoder": bytes(true), "model": model });
    whole
        .to_string()
        .parse()
        .map_err(|error| Error::checkpoint(merges, format!("not a tokenizer with vocab.json: {error}")))
}
