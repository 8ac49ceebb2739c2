//! A checkpoint loaded onto a device.

use std::sync::Arc;

use tile_runtime::Device;

use super::batch::Batch;
use super::continuation::Continuation;
use super::generation::Held;
use super::{Chat, Completion, Generation, Options, Score};
use crate::checkpoint::{Template, Tokenizer};
use crate::engine::{Engine, Event, Report, Request};
use crate::error::{Error, Result};

/// A language model and its tokenizer, ready to run on a device.
///
/// Any number of threads may use it at once. Their requests share its steps and its KV cache.
pub struct Model {
    pub(super) device: Device,
    pub(crate) engine: Engine,
    pub(super) tokenizer: Tokenizer,
    pub(super) template: Template,
    pub(super) end_tokens: Arc<[u32]>,
    pub(super) start_token: Option<u32>,
    pub(super) vocabulary: usize,
    /// The longest sequence: the model's, or less if the limits say so.
    pub(super) context: usize,
}

impl Model {
    /// Runs `prompt`, and returns its continuation as a stream. An empty prompt starts from the model's start token.
    ///
    /// # Errors
    /// If an option is out of range, the prompt is longer than the model's context, or the device fails.
    pub fn generate(&self, prompt: &str, options: &Options) -> Result<Generation<'_>> {
        options.check()?;
        Generation::start(self, Held::Owned(Box::new(Continuation::new(self, prompt, options)?)), options)
    }

    /// Continues many prompts at once, and yields a result for each, in order.
    ///
    /// Prompts are taken at most 1,024 ahead, so memory is bounded however many there are. Each has a seed of its own,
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
        let request = Request { shares_prefix: false, report: Report::Logits, ..Request::greedy(prompt, 1) };
        let outcome = self.engine.submit(request).find_map(|event| match event {
            Event::Logits(logits) => Some(Ok(logits)),
            Event::Failed(fault) => Some(Err(fault.into())),
            _ => None,
        });
        outcome.expect("a request is answered or fails")
    }

    /// Makes `tokens` a prompt that the engine can take.
    pub(super) fn prompt(&self, mut tokens: Vec<u32>) -> Result<Vec<u32>> {
        if tokens.is_empty() {
            tokens.push(self.start_token.filter(|&token| self.knows(token)).ok_or(Error::NoStartToken)?);
        }
        if tokens.len() > self.context {
            return Err(Error::PromptTooLong { prompt: tokens.len(), context: self.context });
        }
        self.known(tokens)
    }

    fn known(&self, tokens: Vec<u32>) -> Result<Vec<u32>> {
        let Some(token) = tokens.iter().find(|&&token| !self.knows(token)) else { return Ok(tokens) };
        let problem = format!("it gave token {token}, but the model's vocab_size is {}", self.vocabulary);
        Err(Error::Tokenizer { problem })
    }

    fn knows(&self, token: u32) -> bool {
        (token as usize) < self.vocabulary
    }
}

impl std::fmt::Debug for Model {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Model").field("device", &self.device.name()).finish_non_exhaustive()
    }
}
