//! Copies a blueprint's tensors from their source to a device.

use std::ops::Range;

use rayon::prelude::*;
use tile_runtime::{Device, Tensor};

use super::norm::Norm;
use super::parameters::Layer;
use super::projection::{Matrix, Projection};
use super::quantise::{Quantised, quantise};
use super::rotary::Rotary;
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
        let shape @ Shape { vocabulary, context, .. } = blueprint.shape;
        let loader = Loader { device, source, shape, dtype };
        let token_table = loader.table(blueprint.token_table_in(source), vocabulary)?;
        let head = if blueprint.tied_head { token_table.clone() } else { loader.table(HEAD, vocabulary)? };
        let position_table = match blueprint.positions {
            Positions::Learned(name) => Some(loader.table(name, context)?),
            Positions::Rotary(_) => None,
        };
        Ok(Self {
            device: device.clone(),
            shape,
            token_table,
            token_scale: blueprint.token_scale,
            position_table,
            rotary: Rotary::new(device, blueprint)?,
            head_norms: loader.head_norms(&blueprint.layers)?,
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
        let output_norm = |half: usize| stored.output_norms.as_ref().map(|norms| self.norm(&norms[half])).transpose();
        Ok(Layer {
            attention_norm: self.norm(&stored.attention_norm)?,
            qkv: self.projection(&stored.qkv, self.dtype)?,
            reach: stored.reach,
            attention_out: self.projection(&stored.attention_out, self.dtype)?,
            mlp_norm: self.norm(&stored.mlp_norm)?,
            // A router is small, and its rounding would change which experts run.
            router: stored.router.as_ref().map(|router| self.projection(router, Dtype::Auto)).transpose()?,
            up: self.projection(&stored.up, self.dtype)?,
            down: self.projection(&stored.down, self.dtype)?,
            output_norms: [output_norm(0)?, output_norm(1)?],
        })
    }

    fn norm(&self, stored @ StoredNorm { module, has_bias, epsilon, .. }: &StoredNorm) -> Result<Norm> {
        let shape = [self.shape.width];
        let bias = has_bias.then(|| self.tensor(&format!("{module}.bias"), &shape)).transpose()?;
        Ok(Norm { gain: self.device.tensor(&shape, &self.gain(stored, shape[0])?)?, bias, epsilon: *epsilon })
    }

    /// Every layer's, in one tensor.
    fn head_norms(&self, layers: &[StoredLayer]) -> Result<Option<Norm>> {
        let Some([StoredNorm { epsilon, .. }, _]) = layers[0].head_norms else { return Ok(None) };
        let (mut gains, width) = (Vec::new(), self.shape.head_width);
        for stored in layers.iter().flat_map(|layer| &layer.head_norms).flatten() {
            gains.extend(self.gain(stored, width)?);
        }
        self.reorder(&mut gains, 1);
        Ok(Some(Norm { gain: self.device.tensor(&[layers.len(), 2, width], &gains)?, bias: None, epsilon }))
    }

    fn gain(&self, StoredNorm { module, offset, .. }: &StoredNorm, width: usize) -> Result<Vec<f32>> {
        let mut weights = vec![0.0; width];
        self.source.read(&format!("{module}.weight"), &[width], 0, &mut weights)?;
        Ok(weights.into_iter().map(|weight| weight + offset).collect())
    }

    fn projection<T: Half>(&self, stored: &StoredProjection, dtype: Dtype) -> Result<Projection<T>> {
        let (matrix, scales) = match dtype {
            Dtype::F16 | Dtype::Bf16 | Dtype::Auto => (Matrix::Wide(self.wide(stored)?), None),
            Dtype::Int8 => self.quantised(stored).map(|(matrix, scales)| (Matrix::Int8(matrix), Some(scales)))?,
            Dtype::Fp8 => self.quantised(stored).map(|(matrix, scales)| (Matrix::Fp8(matrix), Some(scales)))?,
        };
        Ok(Projection { matrix, scales, bias: stored.has_bias.then(|| self.bias(stored)).transpose()?, packed: None })
    }

    fn wide<T: Weight>(&self, stored: &StoredProjection) -> Result<Tensor<T>> {
        let mut matrix = self.device.zeros(&[stored.outputs(), stored.inputs])?;
        if !self.source.make(self.device, &mut matrix)? {
            self.outputs(stored, |outputs, weights| matrix.slice(0, outputs)?.write(weights))?;
        }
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
        for (part, first) in stored.parts_in(self.source) {
            let mut values = vec![0.0; part.outputs.len()];
            self.source.read(&part.bias(), &part.shape, part.outputs.start, &mut values)?;
            if part.rotated {
                self.reorder(&mut values, 1);
            }
            bias.slice(0, first..first + values.len())?.write(&values)?;
        }
        Ok(bias)
    }

    /// Hands `store` the weights of all of a projection's outputs, a row for each and some rows at a time.
    fn outputs<T: Weight>(
        &self,
        stored: &StoredProjection,
        store: impl Fn(Range<usize>, &[T]) -> tile_runtime::Result<()> + Sync,
    ) -> Result<()> {
        stored.parts_in(self.source).into_par_iter().try_for_each(|(part, first)| {
            let Part { name, outputs, rotated, .. } = &part;
            let store = |rows: Range<usize>, weights: &mut [T]| {
                if *rotated {
                    self.reorder(weights, stored.inputs);
                }
                store(first + rows.start - outputs.start..first + rows.end - outputs.start, weights)
            };
            match stored.transposed {
                true => {
                    Ok(store(outputs.clone(), &mut self.source.read_transposed(name, [outputs.len(), stored.inputs])?)?)
                }
                false => self.bands(name, &stored.shape_of(&part), outputs.clone(), stored.inputs, store),
            }
        })
    }

    /// Hands `store` some of a tensor's `rows`, which are of this `width`, in bands of whole heads and on every thread.
    fn bands<T: Weight>(
        &self,
        name: &str,
        shape: &[usize],
        rows: Range<usize>,
        width: usize,
        store: impl Fn(Range<usize>, &mut [T]) -> tile_runtime::Result<()> + Sync,
    ) -> Result<()> {
        let height = BAND.div_ceil(width).next_multiple_of(self.shape.head_width);
        rows.clone().into_par_iter().step_by(height).try_for_each_init(Vec::new, |weights, top| {
            let band = top..rows.end.min(top + height);
            weights.resize(band.len() * width, T::default());
            self.source.read(name, shape, top * width, weights)?;
            Ok(store(band, weights)?)
        })
    }

    /// Of the outputs of a head that turn, a checkpoint pairs each in the first half with one in the second, and the
    /// kernels pair neighbours. Queries and keys only meet in dot products, so reordering both alike changes nothing else.
    fn reorder<T: Copy>(&self, heads: &mut [T], row: usize) {
        for head in heads.chunks_mut(self.shape.head_width * row) {
            let stored = head[..self.shape.rotary_width * row].to_vec();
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
        self.bands(name, shape, 0..shape[0], shape[1..].iter().product(), |rows, weights| {
            tensor.slice(0, rows)?.write(weights)
        })?;
        Ok(tensor)
    }
}
