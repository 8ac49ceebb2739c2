//! Copies a blueprint's tensors from their source to a device.

use tile_runtime::{Device, Tensor};

use super::norm::Norm;
use super::parameters::Layer;
use super::projection::{Matrix, Projection};
use super::{Blueprint, HEAD, Part, Positions, Shape, StoredLayer, StoredNorm, StoredProjection, Transformer};
use crate::dtype::{Dtype, Half};
use crate::error::Result;
use crate::weights::{Quantised, Weight, WeightSource, quantise};

impl<T: Half> Transformer<T> {
    /// Copies a model's weights from `source` to `device`, as `dtype`.
    ///
    /// # Panics
    /// If `T` is not the type of `dtype`'s activations.
    pub fn load(device: &Device, blueprint: &Blueprint, dtype: Dtype, source: &impl WeightSource) -> Result<Self> {
        assert_eq!(T::TYPE, dtype.activations(), "the activations of {dtype:?}");
        let shape @ Shape { width, vocabulary, context, .. } = blueprint.shape;
        let loader = Loader { device, source, shape, dtype };
        let token_table = loader.tensor(blueprint.token_table_in(source), &[vocabulary, width])?;
        let head = if blueprint.tied_head { token_table.clone() } else { loader.tensor(HEAD, &[vocabulary, width])? };
        Ok(Self {
            device: device.clone(),
            shape,
            token_table,
            positions: match &blueprint.positions {
                Positions::Learned(name) => Positions::Learned(loader.tensor(name, &[context, width])?),
                Positions::Rotary(frequencies) => Positions::Rotary(frequencies.clone()),
            },
            activation: blueprint.activation,
            layers: blueprint.layers.iter().map(|layer| loader.layer(layer)).collect::<Result<_>>()?,
            final_norm: loader.norm(&blueprint.final_norm)?,
            head: Projection { matrix: Matrix::Wide(head), scales: None, bias: None, packed: None },
        })
    }
}

struct Loader<'a, Source> {
    device: &'a Device,
    source: &'a Source,
    shape: Shape,
    dtype: Dtype,
}

impl<Source: WeightSource> Loader<'_, Source> {
    fn layer<T: Half>(&self, stored: &StoredLayer) -> Result<Layer<T>> {
        Ok(Layer {
            attention_norm: self.norm(&stored.attention_norm)?,
            qkv: self.projection(&stored.qkv)?,
            attention_scale: stored.attention_scale,
            attention_out: self.projection(&stored.attention_out)?,
            mlp_norm: self.norm(&stored.mlp_norm)?,
            up: self.projection(&stored.up)?,
            down: self.projection(&stored.down)?,
        })
    }

    fn norm(&self, StoredNorm { module, has_bias, epsilon }: &StoredNorm) -> Result<Norm> {
        let row = |kind| self.tensor(&format!("{module}.{kind}"), &[self.shape.width]);
        Ok(Norm { gain: row("weight")?, bias: has_bias.then(|| row("bias")).transpose()?, epsilon: *epsilon })
    }

    fn projection<T: Half>(&self, stored: &StoredProjection) -> Result<Projection<T>> {
        let (matrix, scales) = match self.dtype {
            Dtype::F16 | Dtype::Bf16 => (Matrix::Wide(self.wide(stored)?), None),
            Dtype::Int8 => self.quantised(stored).map(|(matrix, scales)| (Matrix::Int8(matrix), Some(scales)))?,
            Dtype::Fp8 => self.quantised(stored).map(|(matrix, scales)| (Matrix::Fp8(matrix), Some(scales)))?,
        };
        Ok(Projection { matrix, scales, bias: stored.has_bias.then(|| self.bias(stored)).transpose()?, packed: None })
    }

    fn wide<T: Weight>(&self, stored: &StoredProjection) -> Result<Tensor<T>> {
        let matrix = self.device.zeros(&[stored.outputs(), stored.inputs])?;
        for (part, outputs) in stored.placed_parts() {
            matrix.slice(0, outputs)?.write(&self.rows(stored, part)?)?;
        }
        Ok(matrix)
    }

    /// The matrix and its scales.
    fn quantised<Q: Quantised>(&self, stored: &StoredProjection) -> Result<(Tensor<Q>, Tensor<f32>)> {
        let matrix = self.device.zeros(&[stored.outputs(), stored.inputs])?;
        let scales = self.device.zeros(&[stored.outputs()])?;
        for (part, outputs) in stored.placed_parts() {
            let (part_weights, part_scales) = quantise(&self.rows(stored, part)?, stored.inputs);
            matrix.slice(0, outputs.clone())?.write(&part_weights)?;
            scales.slice(0, outputs)?.write(&part_scales)?;
        }
        Ok((matrix, scales))
    }

    fn bias(&self, stored: &StoredProjection) -> Result<Tensor<f32>> {
        let bias = self.device.zeros(&[stored.outputs()])?;
        for (part, outputs) in stored.placed_parts() {
            let values = self.source.read(&format!("{}.bias", part.module), &[part.outputs])?;
            bias.slice(0, outputs)?.write(&self.reorder(part, values))?;
        }
        Ok(bias)
    }

    /// A part's weights, with a row for each output.
    fn rows<T: Weight>(&self, stored: &StoredProjection, part: &Part) -> Result<Vec<T>> {
        let (name, shape) = (format!("{}.weight", part.module), [part.outputs, stored.inputs]);
        let values =
            if stored.transposed { self.source.read_transposed(&name, shape) } else { self.source.read(&name, &shape) };
        Ok(self.reorder(part, values?))
    }

    /// A checkpoint turns each output of a head's first half with one of its second half, and the kernels turn
    /// neighbours. Queries and keys only meet in dot products, so reordering both alike changes nothing else.
    fn reorder<T: Copy>(&self, part: &Part, values: Vec<T>) -> Vec<T> {
        if !part.rotated {
            return values;
        }
        let (row, mut paired) = (values.len() / part.outputs, Vec::with_capacity(values.len()));
        for head in values.chunks(self.shape.head_width * row) {
            let (first, second) = head.split_at(head.len() / 2);
            for (first, second) in first.chunks(row).zip(second.chunks(row)) {
                paired.extend_from_slice(first);
                paired.extend_from_slice(second);
            }
        }
        paired
    }

    fn tensor<T: Weight>(&self, name: &str, shape: &[usize]) -> Result<Tensor<T>> {
        Ok(self.device.tensor(shape, &self.source.read(name, shape)?)?)
    }
}
