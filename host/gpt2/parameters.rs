//! GPT-2's weights on a device, and their names in a checkpoint.

use std::ops::Range;
use std::sync::Arc;

use tile_runtime::{Device, Tensor};

use super::Config;
use crate::error::{Error, Result};
use crate::weights::{Weight, WeightSource};

const TOKEN_TABLE: &str = "wte.weight";
const HEAD: &str = "lm_head.weight";

/// A GPT-2 model on a device, with matrices of `T`. A clone shares its weights.
#[derive(Clone)]
pub struct Gpt2<T: Weight> {
    pub(super) device: Device,
    pub(super) config: Config,
    pub(super) token_table: Tensor<T>,
    pub(super) position_table: Tensor<T>,
    pub(super) layers: Arc<[Layer<T>]>,
    pub(super) final_norm: Norm,
    pub(super) head: Projection<T>,
}

pub(super) struct Layer<T: Weight> {
    pub attention_norm: Norm,
    pub qkv: Projection<T>,
    /// The first third of `qkv`.
    pub query: Projection<T>,
    /// The rest of `qkv`.
    pub key_value: Projection<T>,
    pub attention_scale: f32,
    pub attention_out: Projection<T>,
    pub mlp_norm: Norm,
    pub up: Projection<T>,
    pub down: Projection<T>,
}

#[derive(Clone)]
pub(super) struct Norm {
    pub gain: Tensor<f32>,
    pub bias: Tensor<f32>,
    pub epsilon: f32,
}

#[derive(Clone)]
pub(super) struct Projection<T: Weight> {
    /// (outputs, inputs), so that each output's weights are contiguous.
    pub weight: Tensor<T>,
    pub bias: Option<Tensor<f32>>,
}

impl<T: Weight> Gpt2<T> {
    /// Copies a model's weights from `source` to `device`.
    pub fn load(device: &Device, config: Config, source: &impl WeightSource) -> Result<Self> {
        config.check().map_err(Error::Shape)?;
        let loader = Loader { device, config, source };
        let table = |name| loader.tensor(name, &[config.vocabulary, config.width]);

        // A tied pair is stored once, under either name.
        let stored_as_head = config.tied_head && !source.contains(TOKEN_TABLE) && source.contains(HEAD);
        let token_table = table(if stored_as_head { HEAD } else { TOKEN_TABLE })?;
        let head = if config.tied_head { token_table.clone() } else { table(HEAD)? };
        Ok(Self {
            device: device.clone(),
            config,
            token_table,
            position_table: loader.tensor("wpe.weight", &[config.context, config.width])?,
            layers: (0..config.layers).map(|index| loader.layer(index)).collect::<Result<_>>()?,
            final_norm: loader.norm("ln_f")?,
            head: Projection { weight: head, bias: None },
        })
    }

    /// The model's sizes and options.
    pub fn config(&self) -> &Config {
        &self.config
    }
}

impl<T: Weight> Projection<T> {
    fn outputs(&self, range: Range<usize>) -> Result<Self> {
        let bias = self.bias.as_ref().map(|bias| bias.slice(0, range.clone())).transpose()?;
        Ok(Self { weight: self.weight.slice(0, range)?, bias })
    }
}

struct Loader<'a, Source> {
    device: &'a Device,
    config: Config,
    source: &'a Source,
}

impl<Source: WeightSource> Loader<'_, Source> {
    fn layer<T: Weight>(&self, index: usize) -> Result<Layer<T>> {
        let Config { width, inner, .. } = self.config;
        let name = |part| format!("h.{index}.{part}");
        let qkv = self.projection(&name("attn.c_attn"), 3 * width, width)?;
        Ok(Layer {
            attention_norm: self.norm(&name("ln_1"))?,
            query: qkv.outputs(0..width)?,
            key_value: qkv.outputs(width..3 * width)?,
            qkv,
            attention_scale: self.config.attention_scale(index),
            attention_out: self.projection(&name("attn.c_proj"), width, width)?,
            mlp_norm: self.norm(&name("ln_2"))?,
            up: self.projection(&name("mlp.c_fc"), inner, width)?,
            down: self.projection(&name("mlp.c_proj"), width, inner)?,
        })
    }

    fn norm(&self, name: &str) -> Result<Norm> {
        Ok(Norm {
            gain: self.tensor(&format!("{name}.weight"), &[self.config.width])?,
            bias: self.tensor(&format!("{name}.bias"), &[self.config.width])?,
            epsilon: self.config.epsilon,
        })
    }

    fn projection<T: Weight>(&self, name: &str, outputs: usize, inputs: usize) -> Result<Projection<T>> {
        let weight = self.source.read_transposed(&format!("{name}.weight"), [outputs, inputs])?;
        Ok(Projection {
            weight: self.device.tensor(&[outputs, inputs], &weight)?,
            bias: Some(self.tensor(&format!("{name}.bias"), &[outputs])?),
        })
    }

    fn tensor<T: Weight>(&self, name: &str, shape: &[usize]) -> Result<Tensor<T>> {
        Ok(self.device.tensor(shape, &self.source.read(name, shape)?)?)
    }
}
