//! How a token is chosen from logits.

/// The most tokens that a request may bias.
pub const MOST_BIASES: usize = 1024;

/// The steps from logits to a token. They apply in transformers' order: penalties, temperature, top-k, top-p, min-p.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sampling {
    /// What logits are divided by. Anything under the smallest normal `f32` picks the likeliest token.
    pub temperature: f32,
    /// How many of the likeliest tokens take part, or 0 for all.
    pub top_k: usize,
    /// Of those, the fewest likeliest that have this share of the probability take part.
    pub top_p: f32,
    /// Of those, the ones with at least this share of the likeliest's probability take part.
    pub min_p: f32,
    /// What the logits of a sequence's own tokens are divided by, or if negative, multiplied by.
    pub repetition_penalty: f32,
    /// What is then taken from the logit of each token that it has generated,
    pub presence_penalty: f32,
    /// and again for each time that it has.
    pub frequency_penalty: f32,
}

impl Sampling {
    /// Always the likeliest token.
    pub const GREEDY: Self = Self {
        temperature: 0.0,
        top_k: 0,
        top_p: 1.0,
        min_p: 0.0,
        repetition_penalty: 1.0,
        presence_penalty: 0.0,
        frequency_penalty: 0.0,
    };

    pub(crate) fn is_random(&self) -> bool {
        self.temperature >= f32::MIN_POSITIVE
    }

    /// How many of the likeliest tokens can be picked.
    pub(super) fn candidates(&self, vocabulary: usize) -> usize {
        match self.top_k {
            _ if !self.is_random() => 1,
            top_k if (1..vocabulary).contains(&top_k) => top_k,
            _ => vocabulary,
        }
    }
}
