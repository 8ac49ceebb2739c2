//! How well a model predicts a text.

use super::Model;
use crate::engine::{Event, Request};
use crate::error::{Error, Result};

/// How well a model predicts a text, from [`Model::score`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Score {
    /// The text's length in tokens. All but the first are scored.
    pub tokens: usize,
    /// Their mean negative log-likelihood, in nats.
    pub mean_nll: f64,
    /// The most tokens that the model sees at once. A longer text is scored in windows that overlap by half.
    pub window: usize,
}

impl Score {
    /// The exponential of [`mean_nll`](Self::mean_nll).
    pub fn perplexity(&self) -> f64 {
        self.mean_nll.exp()
    }

    pub(super) fn of(model: &Model, tokens: &[u32]) -> Result<Self> {
        if tokens.len() < 2 {
            return Err(Error::NothingToScore);
        }
        // A window's last token is only predicted, so even a context of 1 has room for two.
        let window = model.context.max(2);
        // A lone row would take a decode step's fused kernels, which round differently. Padding it to two gives the
        // first token that is scored the same loss in a text of any length.
        let shortest = model.context.min(2) + 1;
        let (mut start, mut scored, mut sum) = (0, 1, 0.0);
        while scored < tokens.len() {
            let end = tokens.len().min(start + window);
            let mut padded = tokens[start..end].to_vec();
            padded.resize(shortest.max(end - start), tokens[start]);
            let mut losses = Vec::new();
            for event in model.engine.submit(Request::losses(padded)) {
                match event {
                    Event::Losses(more) => losses.extend(more),
                    Event::Failed(fault) => return Err(fault.into()),
                    _ => {}
                }
            }
            sum += losses[scored - start - 1..end - start - 1].iter().copied().map(f64::from).sum::<f64>();
            if !sum.is_finite() {
                return Err(Error::NotFinite);
            }
            (start, scored) = (start + window / 2, end);
        }
        Ok(Self { tokens: tokens.len(), mean_nll: sum / (tokens.len() - 1) as f64, window })
    }
}
