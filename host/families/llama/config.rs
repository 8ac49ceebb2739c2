//! Llama's sizes and options, and how `config.json` spells them.

use serde_json::{Value, json};

use super::Rope;
use crate::checkpoint::Settings;
use crate::error::Result;
use crate::families::limits::{self, check_epsilon, check_size};

/// Everything that decides what a Llama or Qwen2 model computes, apart from its weights.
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
    /// The rotary positions.
    pub rope: Rope,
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
        rope: Rope::new(10_000.0),
        qkv_bias: false,
        output_bias: false,
        mlp_bias: false,
        tied_head: false,
    };

    const QWEN2: Self = Self { inner: 22_016, vocabulary: 151_936, context: 32_768, qkv_bias: true, ..Self::LLAMA };

    pub(crate) fn read_llama(settings: &Settings) -> Result<Self> {
        let flag = |key| settings.get::<bool>(key).map(Option::unwrap_or_default);
        let (attention_bias, mlp_bias) = (flag("attention_bias")?, flag("mlp_bias")?);
        let usual = Self { qkv_bias: attention_bias, output_bias: attention_bias, mlp_bias, ..Self::LLAMA };
        let config = Self::read(settings, usual)?;
        if settings.get("use_sliding_window")?.unwrap_or(true) {
            config.refuse_window(settings, settings.get("sliding_window")?)?;
        }
        Ok(config)
    }

    pub(crate) fn read_qwen2(settings: &Settings) -> Result<Self> {
        let mut config = Self::read(settings, Self::QWEN2)?;
        // Only null stands for the count of heads here.
        if !settings.has("num_key_value_heads") {
            config.key_heads = Self::QWEN2.key_heads;
        }
        // The layers from `max_window_layers` on have the window, unless `layer_types` lists them all.
        if settings.get("use_sliding_window")?.unwrap_or(false)
            && settings.get::<Value>("layer_types")?.is_none()
            && settings.get("max_window_layers")?.unwrap_or(28) < config.layers
        {
            config.refuse_window(
                settings,
                if settings.has("sliding_window") { settings.get("sliding_window")? } else { Some(4096) },
            )?;
        }
        Ok(config)
    }

    fn read(settings: &Settings, usual: Self) -> Result<Self> {
        refuse_unsupported(settings)?;
        let size = |key, default: usize| -> Result<usize> { Ok(settings.get(key)?.unwrap_or(default)) };
        let (width, heads) = (size("hidden_size", usual.width)?, size("num_attention_heads", usual.heads)?);
        let context = size("max_position_embeddings", usual.context)?;
        Ok(Self {
            layers: size("num_hidden_layers", usual.layers)?,
            heads,
            key_heads: size("num_key_value_heads", heads)?,
            head_width: size("head_dim", width / heads.max(1))?,
            width,
            inner: size("intermediate_size", usual.inner)?,
            vocabulary: size("vocab_size", usual.vocabulary)?,
            context,
            epsilon: settings.get("rms_norm_eps")?.unwrap_or(usual.epsilon),
            rope: Rope::read(settings, context)?,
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
        check_epsilon("rms_norm_eps", self.epsilon)?;
        self.rope.check()
    }

    /// A window that holds the whole context changes nothing.
    fn refuse_window(&self, settings: &Settings, window: Option<usize>) -> Result<()> {
        match window {
            Some(window) if window < self.context => Err(settings.refuse(format!(
                "sliding_window ({window}) is not supported, unless use_sliding_window is false \
                 or max_position_embeddings is no larger"
            ))),
            _ => Ok(()),
        }
    }
}

/// Refuses the keys that change the maths in ways that the forward pass does not follow.
fn refuse_unsupported(settings: &Settings) -> Result<()> {
    if let Some(name) = settings.get::<String>("hidden_act")?
        && !["silu", "swish"].contains(&name.as_str())
    {
        return Err(settings.refuse(format!("hidden_act {name:?} is not supported; \"silu\" is")));
    }
    let layer_types = settings.get::<Vec<String>>("layer_types")?.unwrap_or_default();
    if let Some(kind) = layer_types.iter().find(|&kind| kind != "full_attention") {
        let problem =
            format!("layer_types has {kind:?}, but only \"full_attention\" is supported, with no sliding_window");
        return Err(settings.refuse(problem));
    }
    settings.refuse_unless(&[("rope_interleaved", json!(false)), ("attention_chunk_size", Value::Null)])
}
