//! The architectures that a checkpoint may have.

use half::{bf16, f16};
use tile_runtime::Device;

use crate::checkpoint::Settings;
use crate::error::Result;
use crate::model::Dtype;
use crate::network::Network;
use crate::transformer::Transformer;
use crate::weights::{Weight, WeightSource};
use crate::{gpt2, llama};

const MODEL_TYPES: &str = r#""gpt2", "llama" and "qwen2""#;

/// A model's architecture, with its sizes and options.
pub(crate) enum Family {
    Gpt2(gpt2::Config),
    Llama(llama::Config),
    Qwen2(llama::Config),
}

impl Family {
    pub fn read(settings: &Settings) -> Result<Self> {
        match settings.get::<String>("model_type")?.as_deref() {
            Some("gpt2") => gpt2::Config::read(settings).map(Self::Gpt2),
            Some("llama") => llama::Config::read_llama(settings).map(Self::Llama),
            Some("qwen2") => llama::Config::read_qwen2(settings).map(Self::Qwen2),
            Some(other) => Err(settings.refuse(format!("model_type {other:?} is not supported; {MODEL_TYPES} are"))),
            None => Err(settings.refuse(format!("model_type is missing; {MODEL_TYPES} are supported"))),
        }
    }

    /// What some checkpoints put before every tensor's name but the head's.
    pub fn tensor_prefix(&self) -> &'static str {
        match self {
            Self::Gpt2(_) => gpt2::TENSOR_PREFIX,
            Self::Llama(_) | Self::Qwen2(_) => llama::TENSOR_PREFIX,
        }
    }

    /// The start and end token that transformers assumes for a model that names none.
    pub fn usual_tokens(&self) -> (Option<u32>, Option<u32>) {
        match self {
            Self::Gpt2(_) => (Some(50256), Some(50256)),
            Self::Llama(_) => (Some(1), Some(2)),
            Self::Qwen2(_) => (None, None),
        }
    }

    pub fn load(&self, device: &Device, dtype: Dtype, source: &impl WeightSource) -> Result<Box<dyn Network>> {
        Ok(match dtype {
            Dtype::F16 => Box::new(self.transformer::<f16>(device, source)?),
            Dtype::Bf16 => Box::new(self.transformer::<bf16>(device, source)?),
        })
    }

    fn transformer<T: Weight>(&self, device: &Device, source: &impl WeightSource) -> Result<Transformer<T>> {
        match *self {
            Self::Gpt2(config) => Transformer::gpt2(device, config, source),
            Self::Llama(config) | Self::Qwen2(config) => Transformer::llama(device, config, source),
        }
    }
}
