//! Where a checkpoint keeps a norm or a projection.

use std::ops::Range;

use crate::checkpoint::weights::WeightSource;

pub(crate) struct StoredNorm {
    /// Its tensors are `MODULE.weight` and `MODULE.bias`.
    pub module: String,
    pub has_bias: bool,
    pub epsilon: f32,
    /// What is added to its weights to make its gain.
    pub offset: f32,
}

/// Linear layers with the same input, which become one matrix, each below the one before.
pub(crate) struct StoredProjection {
    pub parts: Vec<Part>,
    /// How many times those follow one another. A `*` in their names stands for the count so far.
    pub repeats: usize,
    /// The same matrix in another form, which is taken if the checkpoint has it.
    pub otherwise: Option<Part>,
    pub inputs: usize,
    pub has_bias: bool,
    /// Whether the matrices are stored as (inputs, outputs).
    pub transposed: bool,
}

/// Some or all of a tensor's outputs.
#[derive(Clone)]
pub(crate) struct Part {
    /// The tensor's name. Any bias has `bias` in place of the `weight` that it ends in.
    pub name: String,
    /// The tensor's shape, without its inputs.
    pub shape: Vec<usize>,
    /// In row-major order.
    pub outputs: Range<usize>,
    /// Whether rotary positions turn them.
    pub rotated: bool,
}

impl Part {
    /// All of a linear module.
    pub fn new(module: &str, outputs: usize) -> Self {
        Self { name: format!("{module}.weight"), shape: vec![outputs], outputs: 0..outputs, rotated: false }
    }

    pub fn bias(&self) -> String {
        format!("{}bias", self.name.trim_end_matches("weight"))
    }
}

impl StoredProjection {
    /// With no bias.
    pub fn new(parts: Vec<Part>, inputs: usize) -> Self {
        Self { parts, repeats: 1, otherwise: None, inputs, has_bias: false, transposed: false }
    }

    pub fn outputs(&self) -> usize {
        self.repeats * self.parts.iter().map(|part| part.outputs.len()).sum::<usize>()
    }

    /// The shape of a part's tensor, with each output's weights contiguous.
    pub fn shape_of(&self, part: &Part) -> Vec<usize> {
        [&part.shape[..], &[self.inputs]].concat()
    }

    /// Each part as `source` has it, with the matrix's first output that is its own.
    pub fn parts_in(&self, source: &impl WeightSource) -> Vec<(Part, usize)> {
        if let Some(whole) = self.otherwise.as_ref().filter(|whole| source.contains(&whole.name)) {
            return vec![(whole.clone(), 0)];
        }
        let mut end = 0;
        let place = |(count, part): (usize, &Part)| {
            end += part.outputs.len();
            (Part { name: part.name.replace('*', &count.to_string()), ..part.clone() }, end - part.outputs.len())
        };
        (0..self.repeats).flat_map(|count| self.parts.iter().map(move |part| (count, part))).map(place).collect()
    }
}
