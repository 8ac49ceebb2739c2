//! The names and layouts of Llama's weights in a checkpoint.

use tile_runtime::{Device, Tensor};

use super::Config;
use crate::error::{Error, Result};
use crate::transformer::{Activation, Layer, Loader, Norm, Positions, Projection, Shape, Transformer};
use crate::weights::{Weight, WeightSource};

/// One of the linear layers that a projection stacks.
struct Part {
    name: &'static str,
    outputs: usize,
    /// Whether rotary positions turn its outputs.
    rotated: bool,
}

impl<T: Weight> Transformer<T> {
    /// Copies a Llama or Qwen2 model's weights from `source` to `device`.
    pub fn llama(device: &Device, config: Config, source: &impl WeightSource) -> Result<Self> {
        config.check().map_err(Error::Shape)?;
        let Config { width, heads, key_heads, head_width, inner, vocabulary, context, .. } = config;
        let shape = Shape { width, heads, key_heads, head_width, inner, vocabulary, context };
        let loader = Loader { device, source, shape };
        let (token_table, head) = loader.table_and_head("embed_tokens.weight", config.tied_head)?;
        Ok(Self {
            device: device.clone(),
            shape,
            token_table,
            positions: Positions::Rotary(config.rope.frequencies(head_width).collect()),
            activation: Activation::SwiGlu,
            layers: (0..config.layers).map(|index| layer(&loader, &config, index)).collect::<Result<_>>()?,
            final_norm: norm(&loader, &config, "norm")?,
            head,
        })
    }
}

fn layer<T: Weight>(loader: &Loader<impl WeightSource>, config: &Config, index: usize) -> Result<Layer<T>> {
    let (Config { width, inner, .. }, queries, keys) = (*config, loader.shape.query_width(), loader.shape.key_width());
    let [attention, mlp] = ["self_attn", "mlp"].map(|block| format!("layers.{index}.{block}"));
    let plain = |name, outputs| Part { name, outputs, rotated: false };
    let rotated = |name, outputs| Part { name, outputs, rotated: true };
    let qkv = [rotated("q_proj", queries), rotated("k_proj", keys), plain("v_proj", keys)];
    Ok(Layer {
        attention_norm: norm(loader, config, &format!("layers.{index}.input_layernorm"))?,
        qkv: projection(loader, &attention, &qkv, width, config.qkv_bias)?,
        attention_scale: (config.head_width as f32).sqrt().recip(),
        attention_out: projection(loader, &attention, &[plain("o_proj", width)], queries, config.output_bias)?,
        mlp_norm: norm(loader, config, &format!("layers.{index}.post_attention_layernorm"))?,
        up: projection(loader, &mlp, &[plain("gate_proj", inner), plain("up_proj", inner)], width, config.mlp_bias)?,
        down: projection(loader, &mlp, &[plain("down_proj", width)], inner, config.mlp_bias)?,
    })
}

fn norm(loader: &Loader<impl WeightSource>, config: &Config, name: &str) -> Result<Norm> {
    Ok(Norm { gain: loader.tensor(&format!("{name}.weight"), &[config.width])?, bias: None, epsilon: config.epsilon })
}

fn projection<T: Weight>(
    loader: &Loader<impl WeightSource>,
    block: &str,
    parts: &[Part],
    inputs: usize,
    has_bias: bool,
) -> Result<Projection<T>> {
    Ok(Projection {
        weight: stack(loader, block, parts, "weight", &[inputs])?,
        bias: has_bias.then(|| stack(loader, block, parts, "bias", &[])).transpose()?,
    })
}

/// The parts' tensors of one `kind`, one below another. `row` is the shape of what each output has.
fn stack<T: Weight>(
    loader: &Loader<impl WeightSource>,
    block: &str,
    parts: &[Part],
    kind: &str,
    row: &[usize],
) -> Result<Tensor<T>> {
    let shape = |outputs| [&[outputs], row].concat();
    // All are read first, so that a config that disagrees with them allocates nothing.
    let read = |part: &Part| loader.source.read(&format!("{block}.{}.{kind}", part.name), &shape(part.outputs));
    let stored: Vec<Vec<T>> = parts.iter().map(read).collect::<Result<_>>()?;
    let (stack, mut start) = (loader.device.zeros(&shape(parts.iter().map(|part| part.outputs).sum()))?, 0);
    for (part, mut values) in parts.iter().zip(stored) {
        if part.rotated {
            values = pair_up(&values, loader.shape.head_width, row.iter().product());
        }
        stack.slice(0, start..start + part.outputs)?.write(&values)?;
        start += part.outputs;
    }
    Ok(stack)
}

/// A checkpoint turns each output of a head's first half with one of its second half, and the kernels turn neighbours.
/// Queries and keys only meet in dot products, so reordering both alike changes nothing else.
fn pair_up<T: Copy>(values: &[T], head_width: usize, row: usize) -> Vec<T> {
    let mut paired = Vec::with_capacity(values.len());
    for head in values.chunks(head_width * row) {
        let (first, second) = head.split_at(head.len() / 2);
        for (first, second) in first.chunks(row).zip(second.chunks(row)) {
            paired.extend_from_slice(first);
            paired.extend_from_slice(second);
        }
    }
    paired
}
