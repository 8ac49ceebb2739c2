//! A checkpoint loaded onto a device.

use std::sync::{Arc, OnceLock};

use tile_runtime::Device;

use super::batch::{Entry, EntryPrompt, run_batch};
use super::continuation::Continuation;
use super::generation::Held;
use super::{Chat, Completion, Generation, Options, Prompt, Score};
use crate::checkpoint::{Template, Tokenizer};
use crate::engine::{Engine, Event, Grammar, Grammars, Report, Request};
use crate::error::{Error, Result};

/// A language model and its tokenizer, ready to run on a device.
///
/// Any number of threads may use it at once. Their requests share its steps and its KV cache.
pub struct Model {
    pub(super) device: Device,
    pub(crate) engine: Engine,
    pub(crate) tokenizer: Tokenizer,
    pub(crate) template: Template,
    pub(super) end_tokens: Arc<[u32]>,
    pub(super) start_token: Option<u32>,
    pub(super) vocabulary: usize,
    /// The longest sequence: the model's, or less if the limits say so.
    pub(crate) context: usize,
    /// Made for the first constraint.
    pub(super) grammars: OnceLock<Result<Grammars, String>>,
}

impl Model {
    /// Runs `prompt`, and returns its continuation as a stream. An empty prompt starts from the model's start token.
    ///
    /// # Errors
    /// If an option is out of range, a constraint cannot be enforced, the prompt is longer than the model's context, or
    /// the device fails.
    pub fn generate(&self, prompt: &str, options: &Options) -> Result<Generation<'_>> {
        self.continue_from(Prompt::Text(prompt), options)
    }

    pub(crate) fn continue_from(&self, prompt: Prompt<'_>, options: &Options) -> Result<Generation<'_>> {
        Generation::start(self, Held::Owned(Box::new(Continuation::new(self, prompt, options)?)))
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
        self.check(options)?;
        if options.chat {
            self.template.check()?;
        }
        let (mut prompts, options) = (prompts.into_iter().fuse().enumerate(), options.clone());
        Ok(run_batch(self, move |_| {
            let (index, prompt) = prompts.next()?;
            Some(Entry { prompt: EntryPrompt::Text(prompt.as_ref().to_owned()), options: options.clone(), index })
        }))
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
        Score::of_text(self, text)
    }

    /// Measures how well the model predicts `text` after `context`, so that answers can be ranked.
    ///
    /// The two are tokenised as one text, and a token that spans both counts as part of `text`.
    ///
    /// # Errors
    /// If `text` is empty, the logits are not finite, or the device fails.
    pub fn score_continuation(&self, context: &str, text: &str) -> Result<Score> {
        Score::of_continuation(self, context, text)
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

    /// The bytes that a token stands for, which need not be whole characters. For a special token, that is its name.
    pub fn token_bytes(&self, token: u32) -> Vec<u8> {
        self.tokenizer.token_bytes(token)
    }

    /// Refuses options that this model cannot follow, and compiles their constraint.
    pub(super) fn check(&self, options: &Options) -> Result<Option<Grammar>> {
        options.check()?;
        self.check_ids("the logit bias", options.biases.keys().copied())?;
        let Some(constraint) = &options.constraint else { return Ok(None) };
        let grammars = self.grammars.get_or_init(|| {
            let tokens =
                self.tokenizer.vocabulary().map_err(|problem| format!("the tokenizer is not supported: {problem}"))?;
            let tokens = (0..self.vocabulary).map(|token| tokens.get(token).cloned().unwrap_or_default());
            Grammars::new(tokens.collect(), &self.end_tokens)
        });
        let problem = |problem: &String| Error::Constraint { problem: problem.lines().take(1).collect() };
        grammars.as_ref().map_err(problem)?.compile(constraint).map(Some)
    }
}

impl std::fmt::Debug for Model {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Model").field("device", &self.device.name()).finish_non_exhaustive()
    }
}
