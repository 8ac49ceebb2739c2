//! A model of a case's shape. The largest have 30 billion weights, so the layers' matrices are made on the device.

use std::ops::Range;

use anyhow::Result;
use serde_json::json;
use tile_dsl::Coding;
use tile_runtime::{Device, Tensor};
use tilegpt::internals::{
    Coded, Codes, Gpt2Config, Grouping, RandomWeights, Transformer, Weight, WeightSource, blueprint_of, f16,
    load_weights,
};
use tilegpt::{Dtype, Error};

use crate::gguf;
use crate::work::{Family, Model, Weights};

pub fn load(device: &Device, model: Model) -> Result<Transformer<f16>> {
    let dtype = match model.weights {
        Weights::File(kind) => return Ok(load_weights(&gguf::path(kind), device, Dtype::Auto)?),
        Weights::Int8 => Dtype::Int8,
        Weights::Fp8 => Dtype::Fp8,
        Weights::F16 | Weights::Awq | Weights::Q4km => Dtype::Auto,
    };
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
    Ok(Transformer::load(device, &blueprint?, dtype, &MadeOnDevice(RandomWeights { seed: rand::random() }, model))?)
}

/// Its matrices are spread as those of the source within are.
struct MadeOnDevice(RandomWeights, Model);

impl MadeOnDevice {
    fn grouping(&self, name: &str) -> Option<Grouping> {
        let (Model { weights, layers, .. }, layer) =
            (self.1, name.split('.').nth(1).and_then(|it| it.parse::<usize>().ok()));
        // The first and the last eighth of the layers, and every third between, have more bits in two matrices.
        let has_more_bits = layer.is_none_or(|layer| {
            let is_chosen = layer < layers / 8 || layer >= 7 * layers / 8 || (layer - layers / 8) % 3 == 2;
            is_chosen && (name.contains("v_proj") || name.contains("down_proj"))
        });
        match weights {
            Weights::Awq => layer.map(|_| Grouping::new(Coding::Int4Zero, 128)),
            Weights::Q4km if has_more_bits => Some(Grouping::new(Coding::Int6, 16)),
            Weights::Q4km => Some(Grouping::new(Coding::Int4Min, 32)),
            _ => None,
        }
    }
}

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

    fn coded(&self, name: &str, shape: &[usize]) -> Result<Option<Coded<'_>>, Error> {
        let (Some(grouping @ Grouping { coding, group, .. }), inputs) = (self.grouping(name), shape[shape.len() - 1])
        else {
            return Ok(None);
        };
        let (radius, top) = ((3.0 / inputs as f32).sqrt(), (1u8 << coding.bits()) - 1);
        let read = move |rows: Range<usize>| {
            let mut codes = vec![0; rows.len() * inputs];
            rand::fill(&mut codes[..]);
            codes.iter_mut().for_each(|code| *code &= top);
            // Each group leans one way or the other, so that a row's mean is zero.
            let numbers = codes.iter().step_by(group).flat_map(|code| {
                let (scale, leaning) = (2.0 * radius / f32::from(top), f32::from(code % 2));
                let scale = if coding == Coding::Int6 { scale * (1.0 - 2.0 * leaning) } else { scale };
                [scale, if coding == Coding::Int4Zero { 7.0 + leaning } else { -radius }]
                    .into_iter()
                    .take(coding.numbers())
            });
            Ok(Codes { numbers: numbers.collect(), codes })
        };
        Ok(Some(Coded { grouping, read: Box::new(read) }))
    }

    fn make<T: Weight>(&self, device: &Device, matrix: &mut Tensor<T>) -> Result<bool, Error> {
        let radius = (3.0 / matrix.shape()[1] as f32).sqrt();
        example_kernels::uniform_noise(device, matrix, rand::random(), radius)?;
        Ok(true)
    }
}
