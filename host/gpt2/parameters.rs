//! The names and layouts of GPT-2's weights in a checkpoint.

use tile_runtime::Device;

use super::Config;
use crate::error::{Error, Result};
use crate::transformer::{Activation, Layer, Loader, Norm, Positions, Projection, Shape, Transformer};
use crate::weights::{Weight, WeightSource};

impl<T: Weight> Transformer<T> {
    /// Copies a GPT-2 model's weights from `source` to `device`.
    pub fn gpt2(device: &Device, config: Config, source: &impl WeightSource) -> Result<Self> {
        config.check().map_err(Error::Shape)?;
        let Config { width, heads, inner, vocabulary, context, .. } = config;
        let shape =
            Shape { width, heads, key_heads: heads, head_width: config.head_width(), inner, vocabulary, context };
        let loader = Loader { device, source, shape };
        let (token_table, head) = loader.table_and_head("wte.weight", config.tied_head)?;
        Ok(Self {
            device: device.clone(),
            shape,
            token_table,
            positions: Positions::Learned(loader.tensor("wpe.weight", &[context, width])?),
            activation: if config.exact_gelu { Activation::ExactGelu } else { Activation::Gelu },
            layers: (0..config.layers).map(|index| layer(&loader, &config, index)).collect::<Result<_>>()?,
            final_norm: norm(&loader, &config, "ln_f")?,
            head,
        })
    }
}

fn layer<T: Weight>(loader: &Loader<impl WeightSource>, config: &Config, index: usize) -> Result<Layer<T>> {
    let Config { width, inner, .. } = *config;
    let name = |part| format!("h.{index}.{part}");
    Ok(Layer {
        qkv: projection(loader, &name("attn.c_attn"), [3 * width, width])?,
        attention_norm: norm(loader, config, &name("ln_1"))?,
        attention_scale: config.attention_scale(index),
        attention_out: projection(loader, &name("attn.c_proj"), [width, width])?,
        mlp_norm: norm(loader, config, &name("ln_2"))?,
        up: projection(loader, &name("mlp.c_fc"), [inner, width])?,
        down: projection(loader, &name("mlp.c_proj"), [width, inner])?,
    })
}

fn norm(loader: &Loader<impl WeightSource>, config: &Config, name: &str) -> Result<Norm> {
    Ok(Norm {
        gain: loader.tensor(&format!("{name}.weight"), &[config.width])?,
        bias: Some(loader.tensor(&format!("{name}.bias"), &[config.width])?),
        epsilon: config.epsilon,
    })
}

fn projection<T: Weight>(loader: &Loader<impl WeightSource>, name: &str, shape: [usize; 2]) -> Result<Projection<T>> {
    let weight = loader.source.read_transposed(&format!("{name}.weight"), shape)?;
    Ok(Projection {
        weight: loader.device.tensor(&shape, &weight)?,
        bias: Some(loader.tensor(&format!("{name}.bias"), &shape[..1])?),
    })
}
