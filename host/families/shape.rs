//! A model's sizes.

use super::Stretch;

/// The sizes that a pass's buffers follow from.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub width: usize,
    pub heads: usize,
    pub key_heads: usize,
    pub head_width: usize,
    /// How many of a head's first columns rotary positions turn.
    pub rotary_width: usize,
    /// The width of an MLP that has no experts.
    pub inner: usize,
    pub experts: Option<Experts>,
    pub vocabulary: usize,
    pub context: usize,
    pub stretch: Option<Stretch>,
}

/// The experts of a layer that has them.
#[derive(Clone, Copy)]
pub(crate) struct Experts {
    pub count: usize,
    /// How many each token goes to.
    pub chosen: usize,
    /// Each one's width.
    pub inner: usize,
    /// Whether the weights of a token's experts are made to sum to 1.
    pub normalises: bool,
}

impl Shape {
    pub fn query_width(&self) -> usize {
        self.heads * self.head_width
    }

    /// The width of a token's keys, and of its values.
    pub fn key_width(&self) -> usize {
        self.key_heads * self.head_width
    }

    pub fn qkv_width(&self) -> usize {
        self.query_width() + 2 * self.key_width()
    }
}
