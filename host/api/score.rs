//! How well a model predicts a text.

use super::Model;
use crate::engine::{Event, Request};
use crate::error::{Error, Result};

/// How well a model predicts a text, from [`Model::score`] or [`Model::score_continuation`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Score {
    /// The text's length in tokens. All but the first are scored, or after a context, all.
    pub tokens: usize,
    /// Their mean negative log-likelihood, in nats.
    pub mean_nll: f64,
    /// The sum of their log-probabilities, in nats.
    pub log_likelihood: f64,
    /// The most tokens that the model sees at once. A longer text is scored in windows that overlap by half.
    pub window: usize,
}

impl Score {
    /// The exponential of [`mean_nll`](Self::mean_nll).
    pub fn perplexity(&self) -> f64 {
        self.mean_nll.exp()
    }

    pub(super) fn of_text(model: &Model, text: &str) -> Result<Self> {
        let tokens = model.known(model.tokenizer.encode(text)?)?;
        if tokens.len() < 2 {
            return Err(Error::NothingToScore);
        }
        Ok(Self { tokens: tokens.len(), ..Self::of_tail(model, &tokens, 1)? })
    }

    pub(super) fn of_continuation(model: &Model, context: &str, text: &str) -> Result<Self> {
        let tokens = model.known(model.tokenizer.encode(&format!("{context}{text}"))?)?;
        let first = model.tokenizer.encode(context)?.iter().zip(&tokens).take_while(|(a, b)| a == b).count();
        match first {
            _ if first == tokens.len() => {
                Err(Error::InvalidOption { problem: "the text to score is empty".to_owned() })
            }
            0 => Self::of_tail(model, &[model.prompt(Vec::new())?, tokens].concat(), 1),
            first => Self::of_tail(model, &tokens, first),
        }
    }

    /// The score of the tokens from `first` on, which is at least 1.
    fn of_tail(model: &Model, tokens: &[u32], first: usize) -> Result<Self> {
        // A window's last token is only predicted, so even a context of 1 has room for two.
        let window = model.context.max(2);
        // A lone row would take a decode step's fused kernels, which round differently. Padding it to two gives the
        // first token that is scored the same loss in a text of any length.
        let shortest = model.context.min(2) + 1;
        let (mut scored, mut sum) = (first, 0.0);
        for start in (0..tokens.len()).step_by(window / 2) {
            let end = tokens.len().min(start + window);
            if end > scored {
                let mut padded = tokens[start..end].to_vec();
                padded.resize(shortest.max(end - start), tokens[start]);
                sum += logprobs(model, padded)?[scored - start - 1..end - start - 1].iter().sum::<f64>();
                scored = end;
            }
            if !sum.is_finite() {
                return Err(Error::NotFinite);
            }
        }
        let tokens = tokens.len() - first;
        Ok(Self { tokens, mean_nll: sum.abs() / tokens as f64, log_likelihood: sum, window })
    }
}

/// The log-probability of each token after the first.
fn logprobs(model: &Model, tokens: Vec<u32>) -> Result<Vec<f64>> {
    let mut logprobs = Vec::new();
    for event in model.engine.submit(Request::scored(tokens)) {
        match event {
            Event::Prompt(scored) => logprobs.extend(scored.iter().map(|it| f64::from(it.logprob))),
            Event::Failed(fault) => return Err(fault.into()),
            _ => {}
        }
    }
    Ok(logprobs)
}
