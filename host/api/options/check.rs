//! The ranges of the options.

use super::Options;
use crate::engine::{Constraint, MOST_BIASES, MOST_TOP, Sampling};
use crate::error::{Error, Result};

impl Options {
    /// Refuses bad values without a model. Everything that takes options does this too.
    ///
    /// # Errors
    /// If a number is out of its range, a stop text is empty, or a constraint is malformed or too large.
    pub fn check(&self) -> Result<()> {
        let Sampling { temperature, top_p, min_p, repetition_penalty: penalty, .. } = self.sampling;
        let penalties = [("presence", self.sampling.presence_penalty), ("frequency", self.sampling.frequency_penalty)];
        let problem = if !(temperature.is_finite() && temperature >= 0.0) {
            format!("the temperature is {temperature}, but must be finite and not negative")
        } else if !(top_p > 0.0 && top_p <= 1.0) {
            format!("top-p is {top_p}, but must be above 0 and at most 1")
        } else if !(0.0..=1.0).contains(&min_p) {
            format!("min-p is {min_p}, but must be from 0 to 1")
        } else if !(penalty.is_finite() && penalty > 0.0) {
            format!("the repetition penalty is {penalty}, but must be finite and above 0")
        } else if let Some((name, penalty)) = penalties.iter().find(|(_, penalty)| !(-2.0..=2.0).contains(penalty)) {
            format!("the {name} penalty is {penalty}, but must be from -2 to 2")
        } else if let Some((token, bias)) = self.biases.iter().find(|&(_, bias)| !(-100.0..=100.0).contains(bias)) {
            format!("the logit bias of token {token} is {bias}, but must be from -100 to 100")
        } else if self.biases.len() > MOST_BIASES {
            format!("{} tokens have a logit bias, but the limit is {MOST_BIASES}", self.biases.len())
        } else if let Some(top) = self.logprobs.filter(|&top| top > MOST_TOP) {
            format!("logprobs asks for the {top} likeliest tokens, but the limit is {MOST_TOP}")
        } else if self.stops.iter().any(String::is_empty) {
            "a stop text must not be empty".to_owned()
        } else {
            return self.constraint.as_deref().map_or(Ok(()), Constraint::check);
        };
        Err(Error::InvalidOption { problem })
    }
}
