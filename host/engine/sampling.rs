//! How a token is chosen from logits.

/// The steps from logits to a token. They apply in transformers' order: penalty, temperature, top-k, top-p.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sampling {
    /// What logits are divided by. Anything under the smallest normal `f32` picks the likeliest token.
    pub temperature: f32,
    /// How many of the likeliest tokens take part, or 0 for all.
    pub top_k: usize,
    /// Of those, the fewest likeliest that have this share of the probability take part.
    pub top_p: f32,
    /// What the logits of a sequence's own tokens are divided by, or if negative, multiplied by.
    pub repetition_penalty: f32,
}

impl Sampling {
    /// Always the likeliest token.
    pub const GREEDY: Self = Self { temperature: 0.0, top_k: 0, top_p: 1.0, repetition_penalty: 1.0 };

    pub(crate) fn is_random(&self) -> bool {
        self.temperature >= f32::MIN_POSITIVE
    }
}
