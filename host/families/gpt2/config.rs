//! GPT-2's sizes and options, and how `config.json` spells them.

use serde_json::json;

use crate::checkpoint::Settings;
use crate::error::Result;
use crate::families::limits::{self, check_epsilon, check_size};

/// transformers' names for the tanh form of GELU.
pub(in crate::families) const TANH_GELU: [&str; 5] =
    ["gelu_new", "gelu_fast", "gelu_accurate", "gelu_pytorch_tanh", "gelu_python_tanh"];
/// And for its exact form.
const EXACT_GELU: [&str; 2] = ["gelu", "gelu_python"];

/// Everything that decides what a GPT-2 model computes, apart from its weights.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gpt2Config {
    /// Transformer layers.
    pub layers: usize,
    /// Attention heads in a layer.
    pub heads: usize,
    /// The residual stream's width.
    pub width: usize,
    /// The MLP's width.
    pub inner: usize,
    /// Rows of the token table.
    pub vocabulary: usize,
    /// Rows of the position table.
    pub context: usize,
    /// What LayerNorm adds to the variance.
    pub epsilon: f32,
    /// Whether attention scores are divided by the root of a head's width.
    pub scale_by_head_width: bool,
    /// Whether they are divided by the layer's number, counted from 1.
    pub scale_by_layer: bool,
    /// Whether GELU is exact, and not its tanh form.
    pub exact_gelu: bool,
    /// Whether the head is the token table.
    pub tied_head: bool,
}

impl Gpt2Config {
    /// A model of this shape with the published GPT-2's options.
    pub const fn new(layers: usize, heads: usize, width: usize, vocabulary: usize, context: usize) -> Self {
        Self {
            layers,
            heads,
            width,
            inner: width.saturating_mul(4),
            vocabulary,
            context,
            epsilon: 1e-5,
            scale_by_head_width: true,
            scale_by_layer: false,
            exact_gelu: false,
            tied_head: true,
        }
    }

    /// Reads `config.json`. Absent keys and second spellings mean what they do to transformers.
    pub(crate) fn read(settings: &Settings) -> Result<Self> {
        settings.refuse_unless(&[("add_cross_attention", json!(false)), ("pruned_heads", json!({}))])?;
        let size = |key, alias, default| -> Result<usize> {
            Ok(settings.get(alias)?.or(settings.get(key)?).unwrap_or(default))
        };
        let usual = Self::new(
            size("n_layer", "num_hidden_layers", 12)?,
            size("n_head", "num_attention_heads", 12)?,
            size("n_embd", "hidden_size", 768)?,
            settings.get("vocab_size")?.unwrap_or(50257),
            size("n_positions", "max_position_embeddings", 1024)?,
        );
        Ok(Self {
            inner: settings.get("n_inner")?.unwrap_or(usual.inner),
            epsilon: settings.get("layer_norm_epsilon")?.unwrap_or(usual.epsilon),
            scale_by_head_width: settings.get("scale_attn_weights")?.unwrap_or(usual.scale_by_head_width),
            scale_by_layer: settings.get("scale_attn_by_inverse_layer_idx")?.unwrap_or(usual.scale_by_layer),
            exact_gelu: is_exact_gelu(settings)?,
            tied_head: settings.get("tie_word_embeddings")?.unwrap_or(usual.tied_head),
            ..usual
        })
    }

    /// Says what makes this model absurd, or too wide for the kernels.
    pub(super) fn check(&self) -> Result<(), String> {
        check_size("n_layer", self.layers, limits::COUNT)?;
        check_size("n_head", self.heads, limits::COUNT)?;
        check_size("n_embd", self.width, limits::WIDTH)?;
        check_size("n_inner", self.inner, limits::INNER)?;
        check_size("vocab_size", self.vocabulary, limits::TOKENS)?;
        check_size("n_positions", self.context, limits::TOKENS)?;
        if !self.width.is_multiple_of(self.heads) {
            return Err(format!("n_embd ({}) is not a multiple of n_head ({})", self.width, self.heads));
        }
        check_size("a head's width, n_embd / n_head,", self.head_width(), limits::HEAD_WIDTH)?;
        check_epsilon("layer_norm_epsilon", self.epsilon)
    }

    pub(super) fn head_width(&self) -> usize {
        self.width / self.heads
    }

    /// What the attention scores of a layer, counted from 0, are multiplied by.
    pub(super) fn attention_scale(&self, layer: usize) -> f32 {
        let by_head_width = if self.scale_by_head_width { (self.head_width() as f32).sqrt() } else { 1.0 };
        let by_layer = if self.scale_by_layer { (layer + 1) as f32 } else { 1.0 };
        (by_head_width * by_layer).recip()
    }
}

fn is_exact_gelu(settings: &Settings) -> Result<bool> {
    match settings.get::<String>("activation_function")?.as_deref() {
        Some(name) if EXACT_GELU.contains(&name) => Ok(true),
        Some(name) if !TANH_GELU.contains(&name) => {
            Err(settings.refuse(format!(r#"activation_function {name:?} is not supported; "gelu_new" and "gelu" are"#)))
        }
        _ => Ok(false),
    }
}
