//! The flags that choose a model and where it runs.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use tilegpt::{Device, Dtype, Model};

use crate::device::DeviceChoice;
use crate::failure::Failure;

#[derive(clap::Args)]
#[command(next_help_heading = "Model")]
pub struct ModelArguments {
    /// A folder as transformers saves it, its .safetensors file, or an id on the Hugging Face hub [default:
    /// openai-community/gpt2, or HuggingFaceTB/SmolLM2-135M-Instruct for a chat]
    #[arg(long, value_name = "ID|PATH")]
    model: Option<PathBuf>,

    /// Where to run; auto takes the first GPU if it can, and otherwise the CPU
    #[arg(long, value_name = "auto|cpu|cuda[:N]", default_value = "auto")]
    device: DeviceChoice,

    /// The type of the weights on the device
    #[arg(long, default_value = "f16", value_parser = dtype())]
    dtype: Dtype,
}

pub struct Loaded {
    pub model: Model,
    pub device: Device,
    pub load_time: Duration,
}

impl ModelArguments {
    /// GPT-2 has no chat template, so a chat has a default model of its own.
    pub fn load(&self, for_chat: bool) -> Result<Loaded, Failure> {
        let default = if for_chat { "HuggingFaceTB/SmolLM2-135M-Instruct" } else { "openai-community/gpt2" };
        let start = Instant::now();
        let device = self.device.open()?;
        let model = Model::load(self.model.as_deref().unwrap_or(default.as_ref()), &device, self.dtype)?;
        Ok(Loaded { model, device, load_time: start.elapsed() })
    }
}

fn dtype() -> impl TypedValueParser<Value = Dtype> {
    PossibleValuesParser::new(["f16", "bf16"]).map(|name| if name == "f16" { Dtype::F16 } else { Dtype::Bf16 })
}
