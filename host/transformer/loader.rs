//! Copies tensors from a checkpoint to a device.

use tile_runtime::{Device, Tensor};

use super::{Projection, Shape};
use crate::error::Result;
use crate::weights::{Weight, WeightSource};

const HEAD: &str = "lm_head.weight";

pub(crate) struct Loader<'a, Source> {
    pub device: &'a Device,
    pub source: &'a Source,
    pub shape: Shape,
}

impl<Source: WeightSource> Loader<'_, Source> {
    pub fn tensor<T: Weight>(&self, name: &str, shape: &[usize]) -> Result<Tensor<T>> {
        Ok(self.device.tensor(shape, &self.source.read(name, shape)?)?)
    }

    /// The token table called `name`, and the head. A `tied` pair is stored once, under either name.
    pub fn table_and_head<T: Weight>(&self, name: &str, tied: bool) -> Result<(Tensor<T>, Projection<T>)> {
        let read = |name| self.tensor(name, &[self.shape.vocabulary, self.shape.width]);
        let stored_as_head = tied && !self.source.contains(name) && self.source.contains(HEAD);
        let table = read(if stored_as_head { HEAD } else { name })?;
        let weight = if tied { table.clone() } else { read(HEAD)? };
        Ok((table, Projection { weight, bias: None }))
    }
}
