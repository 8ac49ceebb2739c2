//! From a checkpoint's name to a model that is ready to run.

use std::path::Path;
use std::sync::OnceLock;

use half::{bf16, f16};
use tile_dsl::ElementType;
use tile_runtime::Device;

use super::Model;
use crate::checkpoint::weights::WeightFiles;
use crate::checkpoint::{CONFIG, Checkpoint, Settings, Shards, Template, Tokenizer, TokenizerFiles};
use crate::engine::{Budget, Engine, Limits};
use crate::error::Result;
use crate::families::{Blueprint, Family};
use crate::model::{Dtype, Half, KvCache, Transformer, sparse_is_faster, verify};

impl Model {
    /// Loads a checkpoint as transformers saves it. `name` is its folder, its `.safetensors` file, or else its id on
    /// the Hugging Face hub, which `@` and a branch, a tag or a commit may follow.
    ///
    /// Downloads go to the hub's standard cache, and a cached model needs no network. `HF_HOME`, `HF_HUB_CACHE`,
    /// `HF_TOKEN`, `HF_ENDPOINT` and `HF_HUB_OFFLINE` are honoured. If stderr is a terminal, it shows the progress.
    ///
    /// # Errors
    /// If a file is missing or damaged, the model is not supported, or it does not fit the device.
    pub fn load(name: impl AsRef<Path>, device: &Device, dtype: Dtype) -> Result<Self> {
        Self::load_with(name, device, dtype, &Limits::default())
    }

    /// [`load`](Self::load), with bounds on the KV cache.
    ///
    /// # Errors
    /// Also if the limits leave no room for one token.
    pub fn load_with(name: impl AsRef<Path>, device: &Device, dtype: Dtype, limits: &Limits) -> Result<Self> {
        let checkpoint = Checkpoint::locate(name.as_ref())?;
        // The weights come last, so that a model that cannot run is refused before they are downloaded.
        let settings = Settings::read(checkpoint.file(CONFIG)?)?;
        let family = Family::read(&settings)?;
        let dtype = dtype.resolved(&family);
        let Family { mut blueprint, tensor_prefixes, usual_start, usual_end, usual_tokenizer, .. } = family;
        let overrides = checkpoint.optional_settings("generation_config.json")?;
        let start_tokens = special_tokens("bos_token_id", overrides.as_ref(), &settings, usual_start)?;
        let end_tokens = special_tokens("eos_token_id", overrides.as_ref(), &settings, usual_end)?;
        let tokenizer_files = TokenizerFiles::find(&checkpoint, usual_tokenizer)?;
        let template = Template::read(&checkpoint, &tokenizer_files.settings)?;
        let weights = WeightFiles::open(Shards::find(&checkpoint)?, tensor_prefixes)?;
        verify(&mut blueprint, dtype, &weights, device)?;

        let start = || match dtype.activations() {
            ElementType::Bf16 => start_engine::<bf16>(device, &blueprint, dtype, &weights, limits),
            _ => start_engine::<f16>(device, &blueprint, dtype, &weights, limits),
        };
        let (started, tokenizer) = rayon::join(start, || Tokenizer::read(tokenizer_files));
        let ((engine, context), tokenizer) = (started?, tokenizer?);
        let tokenizer = if limits.serves { tokenizer.with_small_caches() } else { tokenizer };
        Ok(Self {
            device: device.clone(),
            engine,
            tokenizer,
            template,
            end_tokens: end_tokens.into(),
            start_token: start_tokens.first().copied(),
            vocabulary: blueprint.shape.vocabulary,
            context,
            grammars: OnceLock::new(),
        })
    }
}

/// The engine, and the longest sequence that it takes.
fn start_engine<T: Half>(
    device: &Device,
    blueprint: &Blueprint,
    dtype: Dtype,
    weights: &WeightFiles,
    limits: &Limits,
) -> Result<(Engine, usize)> {
    let mut model = Transformer::<T>::load(device, blueprint, dtype, weights)?;
    if device.multiplies_sparse() {
        // With no more than this, packed copies never cost the model any of its context.
        let Budget { pages, context, .. } = Budget::new(&model, &Limits::default())?;
        let spare_pages = pages - context.div_ceil(gpu_kernels::PAGE_SIZE);
        model.pack_sparse(sparse_is_faster, spare_pages * KvCache::page_bytes(&model))?;
    }
    let budget = Budget::new(&model, limits)?;
    Ok((Engine::new(&model, budget)?, budget.context))
}

/// The tokens that `generation_config.json` names, or else those of `config.json`.
fn special_tokens(key: &str, overrides: Option<&Settings>, config: &Settings, usual: Vec<u32>) -> Result<Vec<u32>> {
    let configured = config.tokens(key)?.unwrap_or(usual);
    let overriding = overrides.map_or(Ok(None), |overrides| overrides.tokens(key))?;
    Ok(overriding.filter(|tokens| !tokens.is_empty()).unwrap_or(configured))
}
