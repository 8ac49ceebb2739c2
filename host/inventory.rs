//! The tensors that a config calls for, checked against the files' headers and the device before any is loaded.
//!
//! Loading would find the same faults, but for a large model only after many seconds and gigabytes.

use tile_runtime::Device;

use crate::error::{Error, Result};
use crate::family::Family;
use crate::weights::{MappedWeights, WeightSource};
use crate::{gpt2, llama};

const HEAD: &str = "lm_head.weight";
/// The size of either type of weight.
const WEIGHT_BYTES: usize = 2;

/// Each tensor's name and stored shape.
#[derive(Default)]
struct Inventory(Vec<(String, Vec<usize>)>);

/// Refuses weights that disagree with `family` or do not fit `device`.
///
/// As in transformers, a head that the config ties is untied if it is stored with values of its own.
pub(crate) fn verify(family: &mut Family, weights: &MappedWeights, device: &Device) -> Result<()> {
    let (mut inventory, table, shape, tied) = match family {
        Family::Gpt2(config) => {
            (Inventory::gpt2(config), "wte.weight", [config.vocabulary, config.width], &mut config.tied_head)
        }
        Family::Llama(config) | Family::Qwen2(config) => {
            (Inventory::llama(config), "embed_tokens.weight", [config.vocabulary, config.width], &mut config.tied_head)
        }
    };
    let stored_as_head = *tied && !weights.contains(table) && weights.contains(HEAD);
    inventory.0.insert(0, (if stored_as_head { HEAD } else { table }.to_owned(), shape.to_vec()));
    if *tied {
        // This comes first because comparing the two reads them.
        inventory.verify(weights, device)?;
        if !weights.differ(table, HEAD)? {
            return Ok(());
        }
        *tied = false;
    }
    inventory.add(HEAD, &shape);
    inventory.verify(weights, device)
}

impl Inventory {
    /// All but the token table and the head.
    fn gpt2(&gpt2::Config { layers, width, inner, context, .. }: &gpt2::Config) -> Self {
        let mut inventory = Self::default();
        inventory.add("wpe.weight", &[context, width]);
        inventory.module("ln_f", &[width], Some(width));
        let projections = [
            ("attn.c_attn", width, 3 * width),
            ("attn.c_proj", width, width),
            ("mlp.c_fc", width, inner),
            ("mlp.c_proj", inner, width),
        ];
        for layer in 0..layers {
            for name in ["ln_1", "ln_2"] {
                inventory.module(&format!("h.{layer}.{name}"), &[width], Some(width));
            }
            for (name, inputs, outputs) in projections {
                inventory.module(&format!("h.{layer}.{name}"), &[inputs, outputs], Some(outputs));
            }
        }
        inventory
    }

    /// All but the token table and the head.
    fn llama(config: &llama::Config) -> Self {
        let llama::Config { width, inner, head_width, qkv_bias, output_bias, mlp_bias, .. } = *config;
        let (queries, keys) = (config.heads * head_width, config.key_heads * head_width);
        let mut inventory = Self::default();
        inventory.module("norm", &[width], None);
        let projections = [
            ("self_attn.q_proj", width, queries, qkv_bias),
            ("self_attn.k_proj", width, keys, qkv_bias),
            ("self_attn.v_proj", width, keys, qkv_bias),
            ("self_attn.o_proj", queries, width, output_bias),
            ("mlp.gate_proj", width, inner, mlp_bias),
            ("mlp.up_proj", width, inner, mlp_bias),
            ("mlp.down_proj", inner, width, mlp_bias),
        ];
        for layer in 0..config.layers {
            for name in ["input_layernorm", "post_attention_layernorm"] {
                inventory.module(&format!("layers.{layer}.{name}"), &[width], None);
            }
            for (name, inputs, outputs, has_bias) in projections {
                inventory.module(&format!("layers.{layer}.{name}"), &[outputs, inputs], has_bias.then_some(outputs));
            }
        }
        inventory
    }

    fn module(&mut self, name: &str, weight: &[usize], bias: Option<usize>) {
        self.add(&format!("{name}.weight"), weight);
        if let Some(length) = bias {
            self.add(&format!("{name}.bias"), &[length]);
        }
    }

    fn add(&mut self, name: &str, shape: &[usize]) {
        self.0.push((name.to_owned(), shape.to_vec()));
    }

    fn verify(&self, weights: &MappedWeights, device: &Device) -> Result<()> {
        self.0.iter().try_for_each(|(name, shape)| weights.check(name, shape))?;
        let sizes = self.0.iter().map(|(_, shape)| shape.iter().product::<usize>() * WEIGHT_BYTES);
        // Each tensor is converted in the host's memory on its way to the device.
        let staging = if device.is_gpu() { 0 } else { sizes.clone().max().unwrap_or(0) };
        let (needed, available) = (sizes.sum::<usize>() + staging, device.available_bytes()?);
        match needed <= available {
            true => Ok(()),
            false => Err(Error::TooLarge { device: device.to_string(), needed, available }),
        }
    }
}
