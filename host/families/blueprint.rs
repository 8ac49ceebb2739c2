//! A model before it is loaded: its sizes, and where a checkpoint keeps each of its weights.
//!
//! This is all that a family says. The loader follows it, and so does the check of the files' headers.

use std::ops::Range;

use super::Shape;
use crate::checkpoint::weights::WeightSource;

/// The head's name in every family.
pub(crate) const HEAD: &str = "lm_head.weight";

/// All that is known of a model from its config.
pub struct Blueprint {
    pub(crate) shape: Shape,
    pub(crate) token_table: &'static str,
    pub(crate) tied_head: bool,
    pub(crate) positions: Positions,
    pub(crate) activation: Activation,
    pub(crate) layers: Vec<StoredLayer>,
    pub(crate) final_norm: StoredNorm,
}

/// How a model knows where a token is.
pub(crate) enum Positions {
    /// The name of a table with a row for each position, which is added to the token's.
    Learned(&'static str),
    /// The angle by which each pair of a head's columns turns from one position to the next.
    Rotary(Vec<f32>),
}

/// What lies between the MLP's two projections.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Activation {
    Gelu,
    ExactGelu,
    /// The first projection has twice the outputs: the gates, then what they multiply.
    SwiGlu,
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
