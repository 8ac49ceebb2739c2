//! Where paged attention's queries, keys and values lie in a problem's matrices, which are laid out as an engine's are.
//!
//! The queries and the output have a row for each head of each new token. A pool has one for each slot of each key
//! head.

use gpu_kernels::PAGE_SIZE;
use tile_dsl::bf16;
use tile_runtime::{Error, Tensor};

use crate::work::{Heads, Step};

/// Sequences of one length, which fill the pools. The last `new_tokens` of each are its queries.
#[derive(Clone, Copy)]
pub struct Paged {
    pub batch: usize,
    heads: usize,
    key_heads: usize,
    context: usize,
    pub new_tokens: usize,
    pub width: usize,
}

impl From<Heads> for Paged {
    fn from(Heads { batch, heads, length, width }: Heads) -> Self {
        Self { batch, heads, key_heads: heads, context: length, new_tokens: length, width }
    }
}

impl From<Step> for Paged {
    fn from(Step { batch, heads, key_heads, context, width }: Step) -> Self {
        Self { batch, heads, key_heads, context, new_tokens: 1, width }
    }
}

impl Paged {
    /// The position of a sequence's first new token.
    pub fn past(self) -> usize {
        self.context - self.new_tokens
    }

    pub fn pages_per_sequence(self) -> usize {
        self.context.div_ceil(PAGE_SIZE)
    }

    /// Of the queries, the keys and the values.
    pub fn shapes(self) -> [[usize; 2]; 3] {
        let pool = [self.key_heads * self.slots(), self.width];
        [[self.batch * self.new_tokens * self.heads, self.width], pool, pool]
    }

    /// The queries or the output, as (key heads, tokens, the heads that share a key head, width).
    pub fn by_key_head(self, matrix: &Tensor<bf16>) -> Result<Tensor<bf16>, Error> {
        let tokens = matrix.split(0, [self.batch * self.new_tokens, self.heads])?;
        tokens.split(1, [self.key_heads, self.group()])?.permute(&[1, 0, 2, 3])
    }

    /// The keys or the values, as (key heads, slots, width).
    pub fn pool(self, matrix: &Tensor<bf16>) -> Result<Tensor<bf16>, Error> {
        matrix.split(0, [self.key_heads, self.slots()])
    }

    /// The rows of a pool that the query in `row` attends to, given every sequence's `pages`.
    pub fn visible_rows(self, row: usize, pages: &[i32]) -> impl Iterator<Item = usize> {
        let (token, key_head) = (row / self.heads, row % self.heads / self.group());
        let pages = &pages[token / self.new_tokens * self.pages_per_sequence()..];
        let slot = move |position: usize| pages[position / PAGE_SIZE] as usize * PAGE_SIZE + position % PAGE_SIZE;
        (0..=self.past() + token % self.new_tokens).map(move |position| key_head * self.slots() + slot(position))
    }

    fn group(self) -> usize {
        self.heads / self.key_heads
    }

    fn slots(self) -> usize {
        self.batch * self.pages_per_sequence() * PAGE_SIZE
    }
}
