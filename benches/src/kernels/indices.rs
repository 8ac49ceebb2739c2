//! A kernel's integer inputs: the rows to gather, each row's target, a table of blocks or of pages, or counts.

use rand::seq::SliceRandom;

use super::paged::Paged;
use crate::work::{BLOCK, Heads, KernelWork, Rows, blocks_meet};

pub struct Indices {
    pub shape: Vec<usize>,
    pub values: Vec<i32>,
}

impl Indices {
    fn list(values: impl IntoIterator<Item = usize>) -> Self {
        let values: Vec<_> = values.into_iter().map(|value| value as i32).collect();
        Self { shape: vec![values.len()], values }
    }

    /// Each number below `count`, once.
    fn shuffled(count: usize) -> Self {
        let mut order = Self::list(0..count);
        order.values.shuffle(&mut rand::rng());
        order
    }
}

/// In the order of the kernel's parameters.
pub fn of(work: KernelWork) -> Vec<Indices> {
    match work {
        // Each row is read once, so that L2 spares the gather none of the traffic that its cost counts.
        KernelWork::Gather(Rows { rows, .. }) => vec![Indices::shuffled(rows)],
        KernelWork::CrossEntropy(Rows { rows, columns }) => {
            vec![Indices::list((0..rows).map(|_| rand::random_range(0..columns)))]
        }
        KernelWork::AttentionSparse(Heads { heads, length, .. }) => {
            let blocks = length.div_ceil(BLOCK);
            let words = blocks.div_ceil(32);
            let word = |index: usize| {
                let meets = |bit: usize| blocks_meet(index / words, index % words * 32 + bit);
                (0..32).fold(0, |word, bit| word | i32::from(meets(bit)) << bit)
            };
            let values = (0..blocks * words).map(word).collect::<Vec<_>>().repeat(heads);
            vec![Indices { shape: vec![heads, blocks, words], values }]
        }
        KernelWork::LinearGrouped(groups) => vec![Indices::list(groups.rows)],
        KernelWork::AttentionPaged(sizes) => paged(sizes.into()),
        KernelWork::AttentionStep(sizes) => paged(sizes.into()),
        _ => Vec::new(),
    }
}

/// Each sequence's count of new tokens, its pages, and the position of its first new token.
fn paged(sizes: Paged) -> Vec<Indices> {
    let shape = vec![sizes.batch, sizes.pages_per_sequence()];
    let pages = Indices { values: Indices::shuffled(shape.iter().product()).values, shape };
    let for_each_sequence = |value| Indices::list(vec![value; sizes.batch]);
    vec![for_each_sequence(sizes.new_tokens), pages, for_each_sequence(sizes.past())]
}
