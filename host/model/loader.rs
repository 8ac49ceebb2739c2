//! Copies a blueprint's tensors from their source to a device.

use std::ops::Range;

use rayon::prelude::*;
use tile_runtime::{Device, Tensor};

use super::norm::Norm;
use super::parameters::Layer;
use super::projection::{Matrix, Projection};
use super::quantise::{Quantised, quantise};
use super::{Dtype, Half, Transformer};
use crate::checkpoint::weights::{Weight, WeightSource};
use crate::error::Result;
use crate::families::{Blueprint, HEAD, Part, Positions, Shape, StoredLayer, StoredNorm, StoredProjection};

/// About how many weights a thread reads, converts and sends at a time. They stay in its cache all the while.
const BAND: usize = 1 << 19;

impl<T: Half> Transformer<T> {
    /// Copies a model's weights from `source` to `device`, as `dtype`.
    ///
    /// # Panics
    /// If `T` is not the type of `dtype`'s activations.
    pub fn load(device: &Device, blueprint: &Blueprint, dtype: Dtype, source: &impl WeightSource) -> Result<Self> {
        assert_eq!(T::TYPE, dtype.activations(), "the activations of {dtype:?}");
        let shape @ Shape { head_width, vocabulary, context, .. } = blueprint.shape;
        let loader = Loader { device, source, shape, dtype };
        let token_table = loader.table(blueprint.token_table_in(source), vocabulary)?;
        let head = if blueprint.tied_head { token_table.clone() } else { loader.table(HEAD, vocabulary)? };
        let (position_table, frequencies) = match &blueprint.positions {
            Positions::Learned(name) => (Some(loader.table(name, context)?), None),
            Positions::Rotary(pairs) => {
                let columns: Vec<f32> = pairs.iter().flat_map(|&frequency| [-frequency, frequency]).collect();
                (None, Some(device.tensor(&[head_width], &columns)?))
            }
        };
        Ok(Self {
            device: device.clone(),
            shape,
            token_table,
            position_table,
            frequencies,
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
        self.outputs(stored, |outputs, weights| matrix.slice(0, outputs)?.write(weights))?;
        Ok(matrix)
    }

    /// The matrix and its scales.
    fn quantised<Q: Quantised>(&self, stored: &StoredProjection) -> Result<(Tensor<Q>, Tensor<f32>)> {
        let matrix = self.device.zeros(&[stored.outputs(), stored.inputs])?;
        let scales = self.device.zeros(&[stored.outputs()])?;
        self.outputs(stored, |outputs, values| {
            let (weights, their_scales) = quantise(values, stored.inputs);
            matrix.slice(0, outputs.clone())?.write(&weights)?;
            scales.slice(0, outputs)?.write(&their_scales)
        })?;
        Ok((matrix, scales))
    }

    fn bias(&self, stored: &StoredProjection) -> Result<Tensor<f32>> {
        let bias = self.device.zeros(&[stored.outputs()])?;
        for (part, outputs) in stored.placed_parts() {
            let mut values = vec![0.0; part.outputs];
            self.source.read(&format!("{}.bias", part.module), &[part.outputs], 0, &mut values)?;
            self.reorder(part, &mut values, 1);
            bias.slice(0, outputs)?.write(&values)?;
        }
        Ok(bias)
    }

    /// Hands `store` the weights of all of a projection's outputs, a row for each and some rows at a time.
    fn outputs<T: Weight>(
        &self,
        stored: &StoredProjection,
        store: impl Fn(Range<usize>, &[T]) -> tile_runtime::Result<()> + Sync,
    ) -> Result<()> {
        stored.placed_parts().collect::<Vec<_>>().into_par_iter().try_for_each(|(part, outputs)| {
            let (name, shape) = (format!("{}.weight", part.module), [part.outputs, stored.inputs]);
            let store = |rows: Range<usize>, weights: &mut [T]| {
                self.reorder(part, weights, stored.inputs);
                store(outputs.start + rows.start..outputs.start + rows.end, weights)
            };
            match stored.transposed {
                true => Ok(store(0..part.outputs, &mut self.source.read_transposed(&name, shape)?)?),
                false => self.bands(&name, &shape, store),
            }
        })
    }

    /// Hands `store` a tensor in bands of whole heads along its first axis, on every thread.
    fn bands<T: Weight>(
        &self,
        name: &str,
        shape: &[usize],
        store: impl Fn(Range<usize>, &mut [T]) -> tile_runtime::Result<()> + Sync,
    ) -> Result<()> {
        let row: usize = shape[1..].iter().product();
        let height = BAND.div_ceil(row).next_multiple_of(self.shape.head_width);
        (0..shape[0]).into_par_iter().step_by(height).try_for_each_init(Vec::new, |weights, top| {
            let rows = top..shape[0].min(top + height);
            weights.resize(rows.len() * row, T::default());
            self.source.read(name, shape, top * row, weights)?;
            Ok(store(rows, weights)?)
        })
    }

    /// A checkpoint turns each output of a head's first half with one of its second half, and the kernels turn
    /// neighbours. Queries and keys only meet in dot products, so reordering both alike changes nothing else.
    fn reorder<T: Copy>(&self, part: &Part, values: &mut [T], row: usize) {
        if !part.rotated {
            return;
        }
        for head in values.chunks_mut(self.shape.head_width * row) {
            let stored = head.to_vec();
            let (first, second) = stored.split_at(stored.len() / 2);
            let paired = first.chunks(row).zip(second.chunks(row)).flat_map(<[_; 2]>::from);
            head.chunks_mut(row).zip(paired).for_each(|(output, weights)| output.copy_from_slice(weights));
        }
    }

    fn table<T: Weight>(&self, name: &str, rows: usize) -> Result<Tensor<T>> {
        self.tensor(name, &[rows, self.shape.width])
    }

    fn tensor<T: Weight>(&self, name: &str, shape: &[usize]) -> Result<Tensor<T>> {
        let tensor = self.device.zeros(shape)?;
        self.bands(name, shape, |rows, weights| tensor.slice(0, rows)?.write(weights))?;
        Ok(tensor)
    }
}
