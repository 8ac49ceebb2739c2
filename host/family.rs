//! The architectures that a checkpoint may have.

use half::{bf16, f16};
use tile_runtime::Device;

use crate::checkpoint::Settings;
use crate::error::Result;
use crate::gpt2;
use crate::model::Dtype;
use crate::network::Network;
use crate::transformer::Transformer;
use crate::weights::{Weight, WeightSource};

/// A model's architecture, with its sizes and options.
pub(crate) enum Family {
    Gpt2(gpt2::Config),
}

impl Family {
    pub fn read(settings: &Settings) -> Result<Self> {
        match settings.get::<String>("model_type")?.as_deref() {
            Some("gpt2") => gpt2::Config::read(settings).map(Self::Gpt2),
            Some(other) => Err(settings.refuse(format!("model_type {other:?} is not supported; \"gpt2\" is"))),
            None => Err(settings.refuse("model_type is missing; it is \"gpt2\" for a GPT-2 model")),
        }
    }

    /// What some checkpoints put before every tensor's name but the head's.
    pub fn tensor_prefix(&self) -> &'static str {
        match self {
            Self::Gpt2(_) => gpt2::TENSOR_PREFIX,
        }
    }

    /// The start and end token that transformers assumes for a model that names none.
    pub fn usual_tokens(&self) -> (Option<u32>, Option<u32>) {
        match self {
            Self::Gpt2(_) => (Some(50256), Some(50256)),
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
        }
    }
}
