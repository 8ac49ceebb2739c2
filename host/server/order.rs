//! A request's prompts, tokenised, and with room for them in the queue.

use tilegpt::Options;
use tilegpt::internals::{Continuation, Prompt, context_of};
use tokio::sync::OwnedSemaphorePermit;

use super::Server;
use super::error::{ApiError, Result};
use super::parameters::Parameters;

/// The most prompt tokens over all of a request's choices, and the most log-probabilities. This bounds its memory.
const MOST_VALUES: usize = 1 << 23;

/// Each prompt has an `F`, which writes its choices.
pub(super) struct Order<F> {
    pub parameters: Parameters,
    pub prompts: Vec<(Continuation, F)>,
    pub places: OwnedSemaphorePermit,
    /// The field that the prompts came from.
    param: &'static str,
    prompt_tokens: usize,
    logprobs: usize,
}

impl<F> Order<F> {
    /// Takes the places of `count` prompts, before any time is spent on them.
    pub fn new(server: &Server, parameters: Parameters, param: &'static str, count: usize) -> Result<Self> {
        let (wanted, most) = (count * parameters.n, server.settings.max_sequences);
        let Some(wanted) = u32::try_from(wanted).ok().filter(|&wanted| wanted <= most) else {
            let problem = format!("{wanted} choices are over the limit of {most} (--max-sequences)");
            return Err(ApiError::invalid(if count > 1 { param } else { "n" }, problem));
        };
        let Ok(places) = server.queue.clone().try_acquire_many_owned(wanted) else {
            return Err(ApiError::busy(format!("the queue is full, at {most} sequences (--max-sequences); try again")));
        };
        Ok(Self { parameters, prompts: Vec::new(), places, param, prompt_tokens: 0, logprobs: 0 })
    }

    /// Tokenises the next prompt, and counts it against the request's limits.
    pub fn prepare(&mut self, server: &Server, prompt: Prompt<'_>, options: &Options) -> Result<Continuation> {
        let Parameters { n, length, .. } = self.parameters;
        let continuation = Continuation::new(&server.model, prompt, options)
            .map_err(|error| ApiError::of_prompt(self.param, error))?;
        let (tokens, context) = (continuation.completion.prompt_tokens.len(), context_of(&server.model));
        if tokens == context && length.max_tokens > 0 {
            let problem = format!("the prompt fills the model's context of {context} tokens; shorten it");
            return Err(ApiError::invalid(self.param, problem).code("context_length_exceeded"));
        }

        let reported = length.max_tokens.min(context - tokens) + if length.echo { tokens } else { 0 };
        self.prompt_tokens += n * tokens;
        self.logprobs += length.logprobs.map_or(0, |top| n * reported * (1 + top));
        if self.prompt_tokens > MOST_VALUES {
            let problem = format!("the choices' prompts come to over the limit of {MOST_VALUES} tokens");
            return Err(ApiError::invalid(self.param, problem));
        }
        if self.logprobs > MOST_VALUES {
            let problem = format!("there could be more than the limit of {MOST_VALUES}; lower `max_tokens` or `n`");
            return Err(ApiError::invalid("logprobs", problem));
        }
        Ok(continuation)
    }
}
