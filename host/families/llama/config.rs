//! Llama's sizes and options, and how `config.json` spells them.

use serde_json::{Value, json};

use crate::checkpoint::Settings;
use crate::error::Result;
use crate::families::limits::{self, check_epsilon, check_size};

/// The sizes and options that all the families with rotary positions have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LlamaConfig {
    /// Transformer layers.
    pub layers: usize,
    /// Query heads in a layer.
    pub heads: usize,
    /// Heads of keys and values, which equal groups of query heads share.
    pub key_heads: usize,
    /// A head's width.
    pub head_width: usize,
    /// The residual stream's width.
    pub width: usize,
    /// The MLP's width.
    pub inner: usize,
    /// Rows of the token table.
    pub vocabulary: usize,
    /// The longest sequence.
    pub context: usize,
    /// What RMSNorm adds to the mean square.
    pub epsilon: f32,
    /// Whether queries, keys and values have biases.
    pub qkv_bias: bool,
    /// Whether attention's output has one.
    pub output_bias: bool,
    /// Whether the MLP's projections do.
    pub mlp_bias: bool,
    /// Whether the head is the token table.
    pub tied_head: bool,
}

impl LlamaConfig {
    /// What transformers assumes for the keys that a `llama` config lacks.
    pub const LLAMA: Self = Self {
        layers: 32,
        heads: 32,
        key_heads: 32,
        head_width: 128,
        width: 4096,
        inner: 11_008,
        vocabulary: 32_000,
        context: 2048,
        epsilon: 1e-6,
        qkv_bias: false,
        output_bias: false,
        mlp_bias: false,
        tied_head: false,
    };

    /// The same for [`Self::read`], to which 0 means that the heads of keys or their width follow from the other sizes.
    pub(in crate::families) const USUAL: Self = Self { key_heads: 0, head_width: 0, ..Self::LLAMA };

    /// Reads a config whose MLP is SwiGLU.
    pub(in crate::families) fn read(settings: &Settings, usual: Self) -> Result<Self> {
        settings.refuse_unless_among("hidden_act", &["silu", "swish"])?;
        Self::read_sizes(settings, usual)
    }

    /// The biases are `usual`'s in any case.
    pub(in crate::families) fn read_sizes(settings: &Settings, usual: Self) -> Result<Self> {
        settings.refuse_unless(&[("rope_interleaved", json!(false)), ("attention_chunk_size", Value::Null)])?;
        let size = |key, default: usize| -> Result<usize> { Ok(settings.get(key)?.unwrap_or(default)) };
        let derived = |key, default: usize| settings.nullable(key, (default > 0).then_some(default));
        let (width, heads) = (size("hidden_size", usual.width)?, size("num_attention_heads", usual.heads)?);
        Ok(Self {
            layers: size("num_hidden_layers", usual.layers)?,
            heads,
            key_heads: derived("num_key_value_heads", usual.key_heads)?.unwrap_or(heads),
            head_width: derived("head_dim", usual.head_width)?.unwrap_or(width / heads.max(1)),
            width,
            inner: size("intermediate_size", usual.inner)?,
            vocabulary: size("vocab_size", usual.vocabulary)?,
            context: size("max_position_embeddings", usual.context)?,
            epsilon: settings.get("rms_norm_eps")?.unwrap_or(usual.epsilon),
            tied_head: settings.get("tie_word_embeddings")?.unwrap_or(usual.tied_head),
            ..usual
        })
    }

    /// Says what makes this model absurd, or too wide for the kernels.
    pub(super) fn check(&self) -> Result<(), String> {
        let Self { heads, key_heads, head_width, .. } = *self;
        check_size("num_hidden_layers", self.layers, limits::COUNT)?;
        check_size("num_attention_heads", heads, limits::COUNT)?;
        check_size("num_key_value_heads", key_heads, heads)?;
        check_size("hidden_size", self.width, limits::WIDTH)?;
        check_size("head_dim", head_width, limits::HEAD_WIDTH)?;
        check_size("intermediate_size", self.inner, limits::INNER)?;
        check_size("vocab_size", self.vocabulary, limits::TOKENS)?;
        check_size("max_position_embeddings", self.context, limits::TOKENS)?;
        if !heads.is_multiple_of(key_heads) {
            return Err(format!(
                "num_attention_heads ({heads}) is not a multiple of num_key_value_heads ({key_heads})"
            ));
        }
        if !head_width.is_multiple_of(2) {
            return Err(format!("head_dim is {head_width}, but rotary positions need an even number"));
        }
        check_epsilon("rms_norm_eps", self.epsilon)
    }
}
