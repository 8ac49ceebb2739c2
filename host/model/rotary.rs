//! A model's rotary positions on its device.

use gpu_kernels::engine::angles;
use tile_runtime::{Device, Result, Tensor};

use super::Batch;
use crate::families::{Blueprint, Positions, Rope};

/// The numbers that [`angles`] takes for each column.
const NUMBERS: usize = 5;

#[derive(Clone)]
pub(super) struct Rotary {
    /// As [`angles`] takes it. It has no ropes if positions are learned.
    table: Tensor<f32>,
    original: i32,
    /// Each layer's rope.
    pub layers: Tensor<i32>,
}

impl Rotary {
    pub fn new(device: &Device, Blueprint { shape, positions, layers, .. }: &Blueprint) -> Result<Self> {
        let ropes = if let Positions::Rotary(ropes) = positions { &ropes[..] } else { &[] };
        let row = |rope, number| (0..shape.head_width).map(move |column| numbers(rope, column)[number]);
        let table =
            Vec::from_iter(ropes.iter().flat_map(|rope| (0..NUMBERS).flat_map(move |number| row(rope, number))));
        Ok(Self {
            table: device.tensor(&[ropes.len(), NUMBERS, shape.head_width], &table)?,
            original: shape.stretch.map_or(i32::MAX, |stretch| stretch.original as i32),
            layers: device.tensor(&[layers.len()], &Vec::from_iter(layers.iter().map(|it| it.reach.rope as i32)))?,
        })
    }

    pub fn ropes(&self) -> usize {
        self.table.shape()[0]
    }

    /// Works out the cosines and the sines of a pass's positions, each (ropes, rows, a head's width).
    pub fn find_angles(&self, device: &Device, batch: &Batch, [mut cos, mut sin]: [Tensor<f32>; 2]) -> Result<()> {
        angles(device, &mut cos, &mut sin, &batch.positions, &batch.rope_lengths, &self.table, self.original)
    }
}

fn numbers(Rope { frequencies, magnitude, stretched, .. }: &Rope, column: usize) -> [f32; NUMBERS] {
    let (pair, sign) = (column / 2, if column.is_multiple_of(2) { -1.0 } else { 1.0 });
    let Some(&early) = frequencies.get(pair) else { return [1.0, 0.0, 0.0, 0.0, 0.0] };
    let (growth, (late, power)) = stretched.as_ref().map_or((0.0, (early, 0.0)), |it| (it.growth, it.pairs[pair]));
    [*magnitude, sign * early, sign * late, growth, power]
}
