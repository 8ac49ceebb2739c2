//! Copies a blueprint's tensors from their source to a device.

mod matrices;

use std::ops::Range;

use rayon::prelude::*;
use tile_dsl::lowering::STRIP;
use tile_runtime::{Device, Tensor};

use super::layout::{Layouts, Role};
use super::norm::Norm;
use super::parameters::Layer;
use super::projection::Projection;
use super::rotary::Rotary;
use super::{Dtype, Half, Transformer};
use crate::checkpoint::weights::{Weight, WeightSource};
use crate::error::Result;
use crate::families::{Blueprint, Positions, Shape, StoredLayer, StoredNorm, StoredProjection};

/// About how many weights a thread reads, converts and sends at a time. They stay in its cache all the while.
const CHUNK: usize = 1 << 19;

impl<T: Half> Transformer<T> {
    /// Copies a model's weights from `source` to `device`, as `dtype`.
    ///
    /// # Panics
    /// If `T` is not the type of `dtype`'s activations.
    pub fn load(device: &Device, blueprint: &Blueprint, dtype: Dtype, source: &impl WeightSource) -> Result<Self> {
        assert_eq!(T::TYPE, dtype.activations(blueprint), "the activations of {dtype:?}");
        let shape = blueprint.shape;
        let loader = Loader { device, source, shape, layouts: Layouts { dtype, activations: T::TYPE } };
        let token_table = loader.projection::<T>(&blueprint.token_table_in(source), Role::Table)?;
        let head =
            blueprint.own_head().map_or(Ok(token_table.clone()), |head| loader.projection(&head, Role::Table))?;
        let position_table = match blueprint.positions {
            Positions::Learned(name) => Some(loader.tensor(name, &[shape.context, shape.width])?),
            Positions::Rotary(_) => None,
        };
        Ok(Self {
            device: device.clone(),
            shape,
            token_table: token_table.bands[0].matrix.clone(),
            token_scale: blueprint.token_scale,
            position_table,
            rotary: Rotary::new(device, blueprint)?,
            head_norms: loader.head_norms(&blueprint.layers)?,
            activation: blueprint.activation,
            layers: blueprint.layers.iter().map(|layer| loader.layer(layer)).collect::<Result<_>>()?,
            final_norm: loader.norm(&blueprint.final_norm)?,
            head,
        })
    }
}

struct Loader<'a, Source> {
    device: &'a Device,
    source: &'a Source,
    shape: Shape,
    layouts: Layouts,
}

impl<Source: WeightSource> Loader<'_, Source> {
    fn layer<T: Half>(&self, stored: &StoredLayer) -> Result<Layer<T>> {
        let output_norm = |half: usize| stored.output_norms.as_ref().map(|norms| self.norm(&norms[half])).transpose();
        Ok(Layer {
            attention_norm: self.norm(&stored.attention_norm)?,
            qkv: self.projection(&stored.qkv, Role::Layer)?,
            reach: stored.reach,
            attention_out: self.projection(&stored.attention_out, Role::Layer)?,
            mlp_norm: self.norm(&stored.mlp_norm)?,
            router: stored.router.as_ref().map(|router| self.projection(router, Role::Router)).transpose()?,
            up: self.projection(&stored.up, Role::of_mlp(stored))?,
            down: self.projection(&stored.down, Role::of_mlp(stored))?,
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

    fn projection<T: Half>(&self, stored: &StoredProjection, role: Role) -> Result<Projection<T>> {
        let bands = self.layouts.bands(stored, role, self.source)?.into_iter().map(|layout| self.band(stored, &layout));
        let bias = stored.has_bias.then(|| self.bias(stored)).transpose()?;
        Ok(Projection::new(bands.collect::<Result<_>>()?, bias)?)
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

    /// Calls `take` with some `rows` of this `width`, in chunks of whole heads and strips, on every thread. Each has scratch.
    fn chunks<T: Send>(
        &self,
        rows: Range<usize>,
        width: usize,
        take: impl Fn(Range<usize>, &mut Vec<T>) -> Result<()> + Sync,
    ) -> Result<()> {
        let mut heights = (self.shape.head_width..).step_by(self.shape.head_width);
        let unit = heights.find(|height| height.is_multiple_of(STRIP as usize)).unwrap_or(1);
        let height = CHUNK.div_ceil(width).next_multiple_of(unit);
        let tops = rows.clone().into_par_iter().step_by(height);
        tops.try_for_each_init(Vec::new, |scratch, top| take(top..rows.end.min(top + height), scratch))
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

    fn tensor<T: Weight>(&self, name: &str, shape: &[usize]) -> Result<Tensor<T>> {
        let (tensor, width) = (self.device.zeros(shape)?, shape[1..].iter().product());
        self.chunks(0..shape[0], width, |rows, weights| {
            weights.resize(rows.len() * width, T::default());
            self.source.read(name, shape, rows.start * width, weights)?;
            Ok(tensor.slice(0, rows)?.write(weights)?)
        })?;
        Ok(tensor)
    }
}
