//! The tokenizer of a checkpoint that has only `vocab.json` and `merges.txt`. Its class supplies the rest.

use std::path::Path;

use serde_json::json;

use super::LIMIT_MIB;
use super::words::{Words, bytes};
use crate::checkpoint::{Settings, read_text};
use crate::error::{Error, Result};

/// `class` is transformers' name for the tokenizer, without its `Tokenizer` or `TokenizerFast`.
pub(super) fn read(
    vocabulary: &Path,
    merges: &Path,
    class: &str,
    settings: &Settings,
) -> Result<tokenizers::Tokenizer> {
    let prefix_space = settings.get("add_prefix_space")?.unwrap_or(false);
    let (normalizer, pre_tokenizer) = match class {
        "GPT2" => Words::Gpt2.steps(prefix_space),
        "Qwen2" => Words::Qwen2.steps(prefix_space),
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
    let whole = json!({ "normalizer": normalizer, "pre_tokenizer": pre_tokenizer, "decoder": bytes(prefix_space, true), "model": model });
    whole
        .to_string()
        .parse()
        .map_err(|error| Error::checkpoint(merges, format!("not a tokenizer with vocab.json: {error}")))
}
