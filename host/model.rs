//! A checkpoint loaded onto a device.

use std::path::Path;

use tile_runtime::Device;

use crate::checkpoint::Checkpoint;
use crate::error::{Error, Result};
use crate::family::Family;
use crate::generation::{Generation, Options};
use crate::network::Network;
use crate::text::Tokenizer;
use crate::weights::MappedWeights;

/// The type of weights and of matrix products' inputs. Sums, the residual stream and logits are always `f32`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dtype {
    /// IEEE half precision, the closer of the two to `f32`'s results.
    #[default]
    F16,
    /// Less precise, but with the range of `f32`.
    Bf16,
}

/// A language model and its tokenizer, ready to run on a device.
pub struct Model {
    pub(crate) device: Device,
    pub(crate) network: Box<dyn Network>,
    pub(crate) tokenizer: Tokenizer,
    pub(crate) end_tokens: Vec<u32>,
    start_token: Option<u32>,
}

impl Model {
    /// Loads `config.json`, `tokenizer.json` and `model.safetensors` from a folder, or else from the model of that id
    /// on the Hugging Face hub.
    ///
    /// Downloads go to the hub's standard cache, with a progress bar if stderr is a terminal, and a cached model needs
    /// no network. `HF_HOME`, `HF_HUB_CACHE`, `HF_TOKEN`, `HF_ENDPOINT` and `HF_HUB_OFFLINE` are honoured.
    ///
    /// # Errors
    /// If a file is missing or damaged, the model is not supported, or it does not fit the device.
    pub fn load(name: impl AsRef<Path>, device: &Device, dtype: Dtype) -> Result<Self> {
        let checkpoint = Checkpoint::locate(name.as_ref())?;
        // The settings come first, so that a model that cannot run is refused before its weights are downloaded.
        let settings = checkpoint.settings()?;
        let family = Family::read(&settings)?;
        let (usual_start, usual_end) = family.usual_tokens();
        let start_token = settings.tokens("bos_token_id", usual_start)?.first().copied();
        let end_tokens = settings.tokens("eos_token_id", usual_end)?;
        let tokenizer_file = checkpoint.tokenizer_file()?;
        let weights = MappedWeights::open(&checkpoint.weights_file()?, family.tensor_prefix())?;

        let load_network = || family.load(device, dtype, &weights);
        let (network, tokenizer) = rayon::join(load_network, || Tokenizer::read(&tokenizer_file));
        Ok(Self { device: device.clone(), network: network?, tokenizer: tokenizer?, end_tokens, start_token })
    }

    /// Runs `prompt`, and returns its continuation as a stream. An empty prompt starts from the model's start token.
    ///
    /// # Errors
    /// If the prompt is longer than the model's context, or the device fails.
    pub fn generate(&self, prompt: &str, options: &Options) -> Result<Generation<'_>> {
        Generation::start(self, self.encode(prompt)?, options)
    }

    /// Each token's logit for following `prompt`, indexed by its id.
    ///
    /// # Errors
    /// As for [`generate`](Self::generate).
    pub fn logits(&self, prompt: &str) -> Result<Vec<f32>> {
        let prompt = self.encode(prompt)?;
        let mut slots = self.network.slots(1, prompt.len())?;
        slots.prefill_slot(0, &prompt, 0, 0)?;
        slots.logits()
    }

    /// The prompt as tokens that the network can take.
    fn encode(&self, prompt: &str) -> Result<Vec<u32>> {
        let (vocabulary, context) = (self.network.vocabulary(), self.network.context());
        let known = |token: &u32| (*token as usize) < vocabulary;
        let mut tokens = self.tokenizer.encode(prompt)?;
        if tokens.is_empty() {
            tokens.push(self.start_token.filter(known).ok_or(Error::NoStartToken)?);
        }
        if tokens.len() > context {
            return Err(Error::PromptTooLong { prompt: tokens.len(), context });
        }
        if let Some(token) = tokens.iter().find(|token| !known(token)) {
            return Err(Error::Tokenizer(format!("it gave token {token}, but the model's vocab_size is {vocabulary}")));
        }
        Ok(tokens)
    }
}

impl std::fmt::Debug for Model {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Model").field("device", &self.device.name()).finish_non_exhaustive()
    }
}
