//! A model of a case's shape. The largest have 30 billion weights, so the layers' matrices are made on the device.

use anyhow::Result;
use serde_json::json;
use tile_runtime::{Device, Tensor};
use tilegpt::internals::{Gpt2Config, RandomWeights, Transformer, Weight, WeightSource, blueprint_of, f16};
use tilegpt::{Dtype, Error};

use crate::work::{Family, Model};

pub fn random_model(device: &Device, model: Model, dtype: Dtype) -> Result<Transformer<f16>> {
    let Model { family, layers, heads, width, vocabulary, positions, .. } = model;
    let blueprint = match family {
        Family::Gpt2 => Gpt2Config::new(layers, heads, width, vocabulary, positions).blueprint(),
        _ => blueprint_of(&json!({
            "model_type": family,
            "num_hidden_layers": layers,
            "num_attention_heads": heads,
            "num_key_value_heads": model.key_heads,
            "head_dim": model.head_width,
            "hidden_size": width,
            "intermediate_size": model.inner,
            "moe_intermediate_size": model.inner,
            "num_experts": model.experts,
            "num_experts_per_tok": model.chosen,
            "norm_topk_prob": true,
            "vocab_size": vocabulary,
            "max_position_embeddings": positions,
            "tie_word_embeddings": true,
        })),
    };
    Ok(Transformer::load(device, &blueprint?, dtype, &MadeOnDevice(RandomWeights { seed: rand::random() }))?)
}

/// Its matrices are spread as those of the source within are.
struct MadeOnDevice(RandomWeights);

impl WeightSource for MadeOnDevice {
    fn contains(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    fn read<T: Weight>(&self, name: &str, shape: &[usize], start: usize, weights: &mut [T]) -> Result<(), Error> {
        self.0.read(name, shape, start, weights)
    }

    fn read_transposed<T: Weight>(&self, name: &str, shape: [usize; 2]) -> Result<Vec<T>, Error> {
        self.0.read_transposed(name, shape)
    }

    fn make<T: Weight>(&self, device: &Device, matrix: &mut Tensor<T>) -> Result<bool, Error> {
        let radius = (3.0 / matrix.shape()[1] as f32).sqrt();
        example_kernels::uniform_noise(device, matrix, rand::random(), radius)?;
        Ok(true)
    }
}
