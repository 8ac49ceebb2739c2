//! A model before it is loaded: its sizes, and where a checkpoint keeps each of its weights.
//!
//! This is all that a family says. The loader follows it, and so does the check of the files' headers.

use std::ops::Range;

use super::{Activation, Positions, Shape};
use crate::weights::WeightSource;

/// The head's name in every family.
pub(crate) const HEAD: &str = "lm_head.weight";

/// What [`Transformer::load`](super::Transformer::load) builds, from a family's config.
pub struct Blueprint {
    pub(crate) shape: Shape,
    pub(crate) token_table: &'static str,
    pub(crate) tied_head: bool,
    pub(crate) positions: Positions<&'static str>,
    pub(crate) activation: Activation,
    pub(crate) layers: Vec<StoredLayer>,
    pub(crate) final_norm: StoredNorm,
}

pub(crate) struct StoredLayer {
    pub attention_norm: StoredNorm,
    pub qkv: StoredProjection,
    pub attention_scale: f32,
    pub attention_out: StoredProjection,
    pub mlp_norm: StoredNorm,
    pub up: StoredProjection,
    pub down: StoredProjection,
}

pub(crate) struct StoredNorm {
    /// Its tensors are `MODULE.weight` and `MODULE.bias`.
    pub module: String,
    pub has_bias: bool,
    pub epsilon: f32,
}

/// Linear layers with the same input, which become one matrix, each below the one before.
pub(crate) struct StoredProjection {
    pub parts: Vec<Part>,
    pub inputs: usize,
    pub has_bias: bool,
    /// Whether the matrices are stored as (inputs, outputs).
    pub transposed: bool,
}

pub(crate) struct Part {
    /// Its tensors are `MODULE.weight` and `MODULE.bias`.
    pub module: String,
    pub outputs: usize,
    /// Whether rotary positions turn its outputs.
    pub rotated: bool,
}

impl Blueprint {
    /// The token table's name in `source`. A tied table and head may be stored once, under either name.
    pub(crate) fn token_table_in(&self, source: &impl WeightSource) -> &'static str {
        let stored_as_head = self.tied_head && !source.contains(self.token_table) && source.contains(HEAD);
        if stored_as_head { HEAD } else { self.token_table }
    }
}

impl StoredProjection {
    pub fn outputs(&self) -> usize {
        self.parts.iter().map(|part| part.outputs).sum()
    }

    /// Each part, with the outputs that are its own.
    pub fn placed_parts(&self) -> impl Iterator<Item = (&Part, Range<usize>)> {
        self.parts.iter().scan(0, |end, part| {
            *end += part.outputs;
            Some((part, *end - part.outputs..*end))
        })
    }
}
