//! From a checkpoint's name to a model that is ready to run.

use std::path::Path;

use half::{bf16, f16};
use tile_dsl::ElementType;
use tile_runtime::Device;

use super::Model;
use crate::chat::Template;
use crate::checkpoint::{CONFIG, Checkpoint, Settings, Shards, TOKENIZER};
use crate::dtype::Dtype;
use crate::error::Result;
use crate::family::Family;
use crate::inventory;
use crate::network::Network;
use crate::text::Tokenizer;
use crate::transformer::{Blueprint, Transformer, sparse_is_faster};
use crate::weights::MappedWeights;

impl Model {
    /// Loads a checkpoint as transformers saves it. `name` is its folder, its `.safetensors` file, or else its id on
    /// the Hugging Face hub.
    ///
    /// Downloads go to the hub's standard cache, with a progress bar if stderr is a terminal, and a cached model needs
    /// no network. `HF_HOME`, `HF_HUB_CACHE`, `HF_TOKEN`, `HF_ENDPOINT` and `HF_HUB_OFFLINE` are honoured.
    ///
    /// # Errors
    /// If a file is missing or damaged, the model is not supported, or it does not fit the device.
    pub fn load(name: impl AsRef<Path>, device: &Device, dtype: Dtype) -> Result<Self> {
        let checkpoint = Checkpoint::locate(name.as_ref())?;
        // The weights come last, so that a model that cannot run is refused before they are downloaded.
        let settings = Settings::read(checkpoint.file(CONFIG)?)?;
        let Family { mut blueprint, tensor_prefix, usual_start, usual_end } = Family::read(&settings)?;
        let overrides = checkpoint.optional_settings("generation_config.json")?;
        let start_tokens = special_tokens("bos_token_id", overrides.as_ref(), &settings, usual_start)?;
        let end_tokens = special_tokens("eos_token_id", overrides.as_ref(), &settings, usual_end)?;
        let (tokenizer_file, template) = (checkpoint.file(TOKENIZER)?, Template::read(&checkpoint)?);
        let weights = MappedWeights::open(Shards::find(&checkpoint)?, tensor_prefix)?;
        inventory::verify(&mut blueprint, dtype, &weights, device)?;

        let (network, tokenizer) =
            rayon::join(|| load_network(device, &blueprint, dtype, &weights), || Tokenizer::read(&tokenizer_file));
        let (network, tokenizer) = (network?, tokenizer?);
        let cache_tokens = (cache_bytes(device)? / network.cache_bytes_per_token()).max(1);
        let (context, start_token) = (network.context().min(cache_tokens), start_tokens.first().copied());
        Ok(Self {
            device: device.clone(),
            network,
            tokenizer,
            template,
            end_tokens,
            start_token,
            cache_tokens,
            context,
        })
    }
}

fn load_network(
    device: &Device,
    blueprint: &Blueprint,
    dtype: Dtype,
    weights: &MappedWeights,
) -> Result<Box<dyn Network>> {
    let mut network: Box<dyn Network> = match dtype.activations() {
        ElementType::Bf16 => Box::new(Transformer::<bf16>::load(device, blueprint, dtype, weights)?),
        _ => Box::new(Transformer::<f16>::load(device, blueprint, dtype, weights)?),
    };
    if device.multiplies_sparse() {
        // With no more than this, packed copies never cost the model any of its context.
        let spare_bytes = cache_bytes(device)?.saturating_sub(network.context() * network.cache_bytes_per_token());
        network.pack_sparse(sparse_is_faster, spare_bytes)?;
    }
    Ok(network)
}

/// The memory that KV caches may take. The other half is left for activations, and for everybody else.
fn cache_bytes(device: &Device) -> Result<usize> {
    Ok(device.available_bytes()? / 2)
}

/// The tokens that `generation_config.json` names, or else those of `config.json`.
fn special_tokens(key: &str, overrides: Option<&Settings>, config: &Settings, usual: Option<u32>) -> Result<Vec<u32>> {
    let configured = config.tokens(key)?.unwrap_or_else(|| usual.into_iter().collect());
    let overriding = overrides.map_or(Ok(None), |overrides| overrides.tokens(key))?;
    Ok(overriding.filter(|tokens| !tokens.is_empty()).unwrap_or(configured))
}
