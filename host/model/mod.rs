//! A checkpoint loaded onto a device.

mod load;

use tile_runtime::Device;

use crate::chat::{Chat, Template};
use crate::completion::Completion;
use crate::error::{Error, Result};
use crate::generation::{Batch, Generation, Options};
use crate::network::{Network, Slots};
use crate::score::Score;
use crate::text::Tokenizer;

/// A language model and its tokenizer, ready to run on a device.
pub struct Model {
    pub(crate) device: Device,
    pub(crate) network: Box<dyn Network>,
    pub(crate) tokenizer: Tokenizer,
    pub(crate) template: Template,
    pub(crate) end_tokens: Vec<u32>,
    start_token: Option<u32>,
    /// How many tokens the KV caches of one call may hold in all.
    pub(crate) cache_tokens: usize,
    /// The longest sequence: the network's, or less if there is no memory for its cache.
    pub(crate) context: usize,
}

impl Model {
    /// Runs `prompt`, and returns its continuation as a stream. An empty prompt starts from the model's start token.
    ///
    /// # Errors
    /// If an option is out of range, the prompt is longer than the model's context, or the device fails.
    pub fn generate(&self, prompt: &str, options: &Options) -> Result<Generation<'_>> {
        Generation::start(self, prompt, options)
    }

    /// Continues many prompts at once, and yields a result for each, in order.
    ///
    /// Prompts are taken as slots come free, so memory is bounded however many there are. Each has a seed of its own,
    /// made from the options' seed and its index. A prompt's error disturbs no other, but [`Error::Device`] is the
    /// last item.
    ///
    /// # Errors
    /// If an option is out of range, or asks for a chat template that the model lacks.
    pub fn generate_batch<Prompts: IntoIterator<Item: AsRef<str>>>(
        &self,
        prompts: Prompts,
        options: &Options,
    ) -> Result<impl Iterator<Item = Result<Completion>> + use<'_, Prompts>> {
        Batch::new(self, prompts.into_iter(), options)
    }

    /// Opens a conversation, whose replies follow `options`.
    ///
    /// # Errors
    /// If an option is out of range, or the model has no chat template.
    pub fn chat(&self, options: &Options) -> Result<Chat<'_>> {
        Chat::new(self, options)
    }

    /// Measures how well the model predicts `text`, which may be of any length.
    ///
    /// # Errors
    /// If the text has fewer than two tokens, the logits are not finite, or the device fails.
    pub fn score(&self, text: &str) -> Result<Score> {
        Score::of(self, &self.known(self.tokenizer.encode(text)?)?)
    }

    /// Each token's logit for following `prompt`, indexed by its id.
    ///
    /// # Errors
    /// If the prompt is longer than the model's context, the logits are not finite, or the device fails.
    pub fn logits(&self, prompt: &str) -> Result<Vec<f32>> {
        let prompt = self.prompt(self.tokenizer.encode(prompt)?)?;
        let mut slots = self.network.slots(1, prompt.len())?;
        slots.prefill_slot(0, &prompt, 0, 0)?;
        self.finite_logits(&*slots, 0)
    }

    /// Makes `tokens` a prompt that the network can take.
    pub(crate) fn prompt(&self, mut tokens: Vec<u32>) -> Result<Vec<u32>> {
        if tokens.is_empty() {
            tokens.push(self.start_token.filter(|&token| self.knows(token)).ok_or(Error::NoStartToken)?);
        }
        if tokens.len() > self.context {
            return Err(Error::PromptTooLong { prompt: tokens.len(), context: self.context });
        }
        self.known(tokens)
    }

    /// A slot's latest logits. A pick fails only if all of them are bad, so this is what finds a damaged head.
    pub(crate) fn finite_logits(&self, slots: &dyn Slots, slot: usize) -> Result<Vec<f32>> {
        let vocabulary = self.network.vocabulary();
        let logits = slots.logits()?[slot * vocabulary..][..vocabulary].to_vec();
        if logits.iter().all(|logit| logit.is_finite()) { Ok(logits) } else { Err(Error::NotFinite) }
    }

    fn known(&self, tokens: Vec<u32>) -> Result<Vec<u32>> {
        let Some(token) = tokens.iter().find(|&&token| !self.knows(token)) else { return Ok(tokens) };
        let vocabulary = self.network.vocabulary();
        let problem = format!("it gave token {token}, but the model's vocab_size is {vocabulary}");
        Err(Error::Tokenizer { problem })
    }

    fn knows(&self, token: u32) -> bool {
        (token as usize) < self.network.vocabulary()
    }
}

impl std::fmt::Debug for Model {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Model").field("device", &self.device.name()).finish_non_exhaustive()
    }
}
