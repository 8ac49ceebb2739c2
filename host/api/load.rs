//! From a checkpoint's name to a model that is ready to run.

use std::path::Path;
use std::sync::OnceLock;

use half::{bf16, f16};
use tile_dsl::ElementType;
use tile_runtime::Device;

use super::{Contents, Model};
use crate::checkpoint::Checkpoint;
use crate::checkpoint::weights::WeightFiles;
use crate::engine::{Budget, Engine, Limits};
use crate::error::Result;
use crate::families::Blueprint;
use crate::model::{Dtype, Half, KvCache, Transformer, sparse_is_faster, verify};

impl Model {
    /// Loads a checkpoint as transformers saves it, or as GGUF. `name` is its folder, its `.safetensors` or `.gguf` file,
    /// or else its id on the Hugging Face hub. A GGUF file's type may follow an id, as in `owner/name:Q4_K_M`, and then
    /// `@` and a branch, a tag or a commit.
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
        let Contents { mut blueprint, weights, template, start_token, end_tokens, note, tokenizer } =
            Contents::read(&Checkpoint::locate(name.as_ref())?)?;
        verify(&mut blueprint, dtype, &weights, device)?;
        let activations = dtype.activations(&blueprint);
        if blueprint.overflows_f16 && activations == ElementType::F16 {
            weights.remark("warning: this family's values can overflow f16; use the dtype auto, bf16 or int4");
        }

        let start = || match activations {
            ElementType::Bf16 => start_engine::<bf16>(device, &blueprint, dtype, &weights, limits),
            _ => start_engine::<f16>(device, &blueprint, dtype, &weights, limits),
        };
        let (started, tokenizer) = rayon::join(start, tokenizer);
        let ((engine, context), tokenizer) = (started?, tokenizer?);
        if let Some(note) = note {
            weights.remark(note);
        }
        let tokenizer = if limits.serves { tokenizer.with_small_caches() } else { tokenizer };
        Ok(Self {
            device: device.clone(),
            engine,
            tokenizer,
            template,
            end_tokens: end_tokens.into(),
            start_token,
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
