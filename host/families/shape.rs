//! A model's sizes.

/// The sizes that a pass's buffers follow from.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub width: usize,
    pub heads: usize,
    pub key_heads: usize,
    pub head_width: usize,
    pub inner: usize,
    pub vocabulary: usize,
    pub context: usize,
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
