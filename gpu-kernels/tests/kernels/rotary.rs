//! Rotary positions: in place, on the way into a cache, and inside grouped-query attention.

use test_rig::{Array, Bound, Number, Placement, Placement::Framed, exactly};
use tile_dsl::{Float, bf16, f16};
use tile_runtime::Result;

use crate::{
    rig::{Rig, describe},
    scores::{self, poison},
};

const HEAD_SIZES: [usize; 8] = [0, 2, 16, 30, 64, 66, 80, 128];

/// Tables of cosines and sines. To the kernels they are any numbers, and random ones tell every column apart.
pub struct RotaryTables(pub [Array<f32>; 2]);

impl RotaryTables {
    pub fn new(rig: &mut Rig, shape: [usize; 2], placement: Placement) -> Result<Self> {
        Ok(Self([rig.noise(&shape, placement, 0.7)?, rig.noise(&shape, placement, 0.7)?]))
    }

    pub fn apply(&self, x: &[f64], position: usize) -> Vec<Bound> {
        self.turn(&exactly(x), position)
    }

    pub fn turn(&self, x: &[Bound], position: usize) -> Vec<Bound> {
        let element = |column: usize| {
            let terms = [(x[column], &self.0[0]), (x[column ^ 1], &self.0[1])].map(|(x, table)| {
                let factor = table.row(position)[column];
                Bound { value: x.value * factor, error: (x.error + 2.0 * f32::UNIT * x.value.abs()) * factor.abs() }
            });
            Bound { value: terms[0].value + terms[1].value, error: terms[0].error + terms[1].error }
        };
        (0..x.len()).map(element).collect()
    }

    pub fn rounded<T: Number>(&self, x: &[f64], position: usize) -> Vec<Bound> {
        self.apply(x, position).into_iter().map(Bound::rounded::<T>).collect()
    }
}

fn in_place<T: Number + Float>(
    rig: &mut Rig,
    shape @ [_, _, rows, width]: [usize; 4],
    at: [Placement; 2],
) -> Result<()> {
    let (case, values) = (describe!("rotary {} {shape:?} {at:?}", T::TYPE), rig.normal(&shape, 0.0, 1.0));
    let (mut x, turns) = (rig.state::<T>(&shape, at[0], &values)?, RotaryTables::new(rig, [rows, width], at[1])?);
    gpu_kernels::rotary(&rig.device, &mut x.tensor, &turns.0[0].tensor, &turns.0[1].tensor)?;
    x.check(&case, |row| turns.rounded::<T>(x.row(row), row % rows))
}

fn lengths_array(rig: &Rig, lengths: &[usize]) -> Result<Array<i32>> {
    rig.input(&[lengths.len()], Framed, &lengths.iter().map(|&length| length as f64).collect::<Vec<_>>())
}

fn append<T: Number + Float>(rig: &mut Rig, width: usize, at: [Placement; 3]) -> Result<()> {
    let (case, lengths, heads, capacity) =
        (describe!("rotary_append {} {width} {at:?}", T::TYPE), [0, 4, 6, 7, 1 << 30], 3, 7);
    let (cache, new) = ([2, lengths.len(), heads, capacity, width], [2, lengths.len(), heads, width]);
    let before = rig.normal(&cache, 0.0, 1.0);
    let (mut keys, mut values) = (rig.state::<T>(&cache, at[0], &before)?, rig.state(&cache, at[0], &before)?);
    let (k, v, length) = (rig.noise(&new, at[1], 1.0)?, rig.noise(&new, at[1], 1.0)?, lengths_array(rig, &lengths)?);
    let turns = RotaryTables::new(rig, [capacity, width], at[2])?;
    let [cos, sin] = turns.0.each_ref().map(|table| &table.tensor);
    gpu_kernels::rotary_append(
        &rig.device,
        &mut keys.tensor,
        &mut values.tensor,
        &k.tensor,
        &v.tensor,
        cos,
        sin,
        &length.tensor,
    )?;

    let is_new = |row: usize| row % capacity == lengths[row / capacity / heads % lengths.len()];
    keys.check(&case, |row| {
        if is_new(row) { turns.rounded::<T>(k.row(row / capacity), row % capacity) } else { exactly(keys.row(row)) }
    })?;
    values.check(&case, |row| exactly(if is_new(row) { v.row(row / capacity) } else { values.row(row) }))
}

fn attend<T: Number + Float>(rig: &mut Rig, lengths: &[usize], sizes: [usize; 4], at: [Placement; 3]) -> Result<()> {
    let case = describe!("rotary_attention {} GxHxSxD {sizes:?} after {lengths:?} {at:?}", T::TYPE);
    let ([group, heads, capacity, width], batch) = (sizes, lengths.len());
    let (shape, cache) = ([group, batch, heads, width], [batch, heads, capacity, width]);
    let mut cached = || {
        let mut values = rig.normal(&cache, 0.0, 1.0);
        poison(&mut values, cache, |batch| lengths[batch]);
        rig.input::<T>(&cache, at[1], &values)
    };
    let (keys, values) = (cached()?, cached()?);
    let (q, k, v) =
        (rig.noise(&shape, at[2], 1.0)?, rig.noise(&shape[1..], at[2], 1.0)?, rig.noise(&shape[1..], at[2], 1.0)?);
    let (turns, length) = (RotaryTables::new(rig, [capacity, width], at[2])?, lengths_array(rig, lengths)?);
    let (mut out, scale) = (rig.output::<T>(&shape, at[0])?, 2.0 / (width.max(1) as f32).sqrt());
    let ([cos, sin], new) = (turns.0.each_ref().map(|table| &table.tensor), [&q, &k, &v].map(|new| &new.tensor));
    gpu_kernels::rotary_attention(
        &rig.device,
        &mut out.tensor,
        &keys.tensor,
        &values.tensor,
        new[0],
        new[1],
        new[2],
        cos,
        sin,
        &length.tensor,
        scale,
    )?;
    out.check(&case, |row| {
        let head = row % (batch * heads);
        let length = lengths[head / heads];
        let [query, key] =
            [q.row(row), k.row(head)].map(|x| turns.apply(x, length).iter().map(|x| x.value).collect::<Vec<_>>());
        let seen = (head * capacity..head * capacity + length).map(|key| (keys.row(key), values.row(key)));
        scores::attend::<T>(&query, &seen.chain([(&key[..], v.row(head))]).collect::<Vec<_>>(), scale)
    })
}

pub fn rotary_edges(rig: &mut Rig) -> Result<()> {
    for width in HEAD_SIZES {
        in_place::<f16>(rig, [2, 3, 17, width], [Framed; 2])?;
        in_place::<bf16>(rig, [1, 2, 33, width], [Framed; 2])?;
        append::<f16>(rig, width, [Framed; 3])?;
        append::<bf16>(rig, width, [Framed; 3])?;
    }
    in_place::<f16>(rig, [2, 3, 0, 64], [Framed; 2])
}

pub fn rotary_views(rig: &mut Rig) -> Result<()> {
    Placement::mixes().try_for_each(|at| in_place::<f16>(rig, [2, 3, 19, 70], at))?;
    Placement::mixes().try_for_each(|at| append::<f16>(rig, 70, at))
}

pub fn rotary_attention_edges(rig: &mut Rig) -> Result<()> {
    let lengths = [0, 1, 31, 32, 33, 63, 64, 65, 255, 256, 257, 519];
    // The second has more heads than a GPU has multiprocessors.
    for sizes in [[3, 2, 520, 64], [7, 2, 520, 64]] {
        attend::<f16>(rig, &lengths, sizes, [Framed; 3])?;
        attend::<bf16>(rig, &lengths, sizes, [Framed; 3])?;
    }
    HEAD_SIZES.into_iter().try_for_each(|width| attend::<f16>(rig, &[0, 5, 263], [2, 3, 270, width], [Framed; 3]))
}

pub fn rotary_attention_views(rig: &mut Rig) -> Result<()> {
    Placement::mixes().try_for_each(|at| attend::<f16>(rig, &[0, 69, 33], [2, 3, 70, 24], at))
}
