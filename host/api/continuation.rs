//! One sequence as its caller sees it: its tokens, its text, and when it ends.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::stops::Stops;
use super::{Completion, FinishReason, Model, Options, Prompt};
use crate::checkpoint::TextStream;
use crate::engine::{Event, Logprob, Report, Request};
use crate::error::{Error, Result};

/// Odd and large, so that batches with nearby seeds share none of their prompts' seeds.
const SEED_STRIDE: u64 = 0xd134_2543_de82_ef95;

/// Makes a request of a prompt, and text of that request's events. It never touches the engine.
#[derive(Clone)]
pub struct Continuation {
    /// What there is so far. Its reason is the one that will hold if it makes all the tokens that it may.
    pub completion: Completion,
    /// Those of the prompt's tokens from the second on, if they were asked for. They all come before the first token.
    pub prompt_logprobs: Vec<Logprob>,
    /// All but its prompt, which the completion has.
    request: Request,
    kept_tokens: Arc<[u32]>,
    text: TextStream,
    stops: Stops,
    /// When it left the engine's queue.
    started: Option<Instant>,
}

/// What one token adds to a continuation.
#[derive(Clone, Debug)]
pub struct Piece {
    /// The text that it releases, which may be empty.
    pub text: String,
    /// Its id.
    pub token: u32,
    /// If that was asked for.
    pub logprob: Option<Logprob>,
    /// When it came from the device.
    pub at: Instant,
}

impl Continuation {
    /// Checks the options, tokenises the prompt and compiles any constraint, all on the caller's thread.
    pub fn new(model: &Model, prompt: Prompt<'_>, options: &Options) -> Result<Self> {
        let grammar = model.check(options)?;
        let (prompt_tokens, starts_text) = prompt.tokens(model, options)?;
        // A grammar counts the space that some decoders drop from a text's start.
        let starts_text = starts_text && grammar.is_none();
        let text = if starts_text { TextStream::default() } else { TextStream::mid_text(&model.tokenizer)? };
        let room = model.context - prompt_tokens.len();
        let ignores_end = options.ignore_eos && grammar.is_none();
        let request = Request {
            end_tokens: if ignores_end { Arc::default() } else { model.end_tokens.clone() },
            sampling: options.sampling,
            biases: (!options.biases.is_empty()).then(|| options.biases.clone().into_iter().collect()),
            grammar,
            seed: options.seed.unwrap_or_else(|| fastrand::u64(..)),
            report: if options.prompt_logprobs { Report::Prompt } else { Report::Tokens },
            logprobs: options.logprobs,
            ..Request::greedy(Vec::new(), options.max_tokens.min(room))
        };
        let completion = Completion {
            prompt_tokens,
            cached_tokens: 0,
            tokens: Vec::new(),
            logprobs: Vec::new(),
            text: String::new(),
            finish_reason: if options.max_tokens <= room { FinishReason::Length } else { FinishReason::Context },
            prefill_time: Duration::ZERO,
            decode_time: Duration::ZERO,
        };
        let (kept_tokens, stops) = (options.kept_tokens.clone(), Stops::new(&options.stops));
        Ok(Self { completion, prompt_logprobs: Vec::new(), request, kept_tokens, text, stops, started: None })
    }

    /// What to ask of the engine, unless there is nothing to run. Each `index` has a seed of its own.
    pub fn request(&self, index: usize) -> Option<Request> {
        let seed = self.request.seed.wrapping_add(SEED_STRIDE.wrapping_mul(index as u64));
        (!self.is_finished()).then(|| Request {
            prompt: self.completion.prompt_tokens.clone(),
            seed,
            ..self.request.clone()
        })
    }

    /// Its prompt's length until it starts, and then 0.
    pub fn queued_tokens(&self) -> usize {
        if self.started.is_none() { self.completion.prompt_tokens.len() } else { 0 }
    }

    /// Whether it wants no more events. A stop text ends it before the engine knows.
    pub fn is_finished(&self) -> bool {
        let Completion { prompt_tokens, tokens, finish_reason, .. } = &self.completion;
        let is_scored = self.request.report != Report::Prompt || self.prompt_logprobs.len() + 1 == prompt_tokens.len();
        is_scored && (tokens.len() == self.request.max_tokens || *finish_reason == FinishReason::Stop)
    }

    /// Takes its request's next event. Once it is finished, it ignores them.
    pub fn push(&mut self, model: &Model, event: &Event) -> Result<Option<Piece>> {
        match *event {
            _ if self.is_finished() => {}
            Event::Started { cached_tokens, at } => {
                (self.completion.cached_tokens, self.started) = (cached_tokens, Some(at))
            }
            Event::Token { token, ref logprob, at } => {
                let text = self.push_token(model, token, at)?;
                self.completion.logprobs.extend(logprob.clone());
                return Ok(Some(Piece { text, token, logprob: logprob.clone(), at }));
            }
            Event::Prompt(ref scored) if scored.iter().any(|it| !it.logprob.is_finite()) => {
                return Err(Error::NotFinite);
            }
            Event::Prompt(ref scored) => self.prompt_logprobs.extend_from_slice(scored),
            Event::Failed(ref fault) => return Err(fault.clone().into()),
            Event::Logits(_) => {}
        }
        Ok(None)
    }

    fn push_token(&mut self, model: &Model, token: u32, at: Instant) -> Result<String> {
        let is_end = self.request.end_tokens.contains(&token);
        let is_last = is_end || self.completion.tokens.len() + 1 == self.request.max_tokens;
        let mut piece = match token {
            _ if is_end => String::new(),
            token if self.kept_tokens.contains(&token) => self.text.push_name(&model.tokenizer, token)?,
            token => self.text.push(&model.tokenizer, token)?,
        };
        if is_last {
            piece += &self.text.rest(&model.tokenizer)?;
        }
        let (mut released, stopped) = self.stops.push(&piece);
        if is_last {
            released += &self.stops.rest();
        }

        let (completion, elapsed) = (&mut self.completion, at - self.started.unwrap_or(at));
        match completion.tokens.is_empty() {
            true => completion.prefill_time = elapsed,
            false => completion.decode_time = elapsed.saturating_sub(completion.prefill_time),
        }
        completion.tokens.push(token);
        completion.text += &released;
        if is_end || stopped {
            completion.finish_reason = FinishReason::Stop;
        }
        Ok(released)
    }
}
