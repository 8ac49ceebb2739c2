//! Tiles whose rows or columns are groups.

use example_kernels::operations;
use test_rig::{Array, Number};
use tile_dsl::{Float, f16};
use tile_runtime::{Error, Result, Tensor};

use crate::rig::{Rig, UNIT};

fn add_up(rig: &mut Rig, group: usize) -> Result<()> {
    let [rows, columns] = rig.case([30, 110]);
    let (x, mut y) = (rig.whole(&[group, rows, columns], -99..=99)?, rig.output(&[rows, group, columns])?);
    let (by_row, by_member) = (rig.whole(&[rows, columns], -99..=99)?, rig.whole(&[group], -99..=99)?);
    operations::in_groups(&rig.device, &mut y.tensor, &x.tensor, &by_row.tensor, &by_member.tensor)?;
    y.equals(|i| {
        let (row, member, column) = (i / (group * columns), i / columns % group, i % columns);
        let loaded = x.row(member * rows + row)[column] + by_row.row(row)[column] + by_member.values[member];
        loaded + (1000 * row + 100 * member) as f64
    })
}

pub fn in_groups(rig: &mut Rig) -> Result<()> {
    (0..=12).try_for_each(|group| add_up(rig, group))
}

pub fn a_group_must_fit_a_tile(rig: &mut Rig) -> Result<()> {
    let refusal = add_up(rig, 13);
    assert!(matches!(refusal, Err(Error::TileTooSmall { length: 13, largest: 12, .. })), "{refusal:?}");
    Ok(())
}

pub fn within_rows(rig: &mut Rig) -> Result<()> {
    for group in 1..=12 {
        let [rows, columns] = rig.case([30, 700]);
        let (x, mut each) = (rig.whole(&[rows, group, columns], -99..=99)?, rig.output(&[rows, group, columns])?);
        let mut once = rig.output(&[rows, columns])?;
        operations::within_rows(&rig.device, &mut each.tensor, &mut once.tensor, &x.tensor)?;
        let folded =
            |row, column: usize| (0..group).fold(0.0, |total, it| 3.0 * total + x.row(row * group + it)[column]);
        each.equals(|i| folded(i / (group * columns), i % columns))?;
        once.equals(|i| folded(i / columns, i % columns))?;
    }
    Ok(())
}

/// An array with its last axis cut into groups, which therefore lie end to end.
fn in_groups_of<T: Number>(array: &Array<T>, size: usize) -> Result<Tensor<T>> {
    let last = array.tensor.shape().len() - 1;
    array.tensor.split(last, [array.tensor.shape()[last] / size, size])
}

pub fn group_norm<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    for size in [1, 3, 4, 8, 8, 10, 16, 20, 30, 37, 64, 128] {
        let [batch, pixels, groups] = rig.case([2, 1100, 4 + 40 / size]);
        let channels = groups * size;
        // Far from zero, where the mean of the squares would cancel.
        let x = rig.uniform::<T>(&[batch, pixels, channels], 100.0..=108.0)?;
        let (gain, bias) = (rig.uniform::<f32>(&[channels], 0.5..=2.0)?, rig.uniform::<f32>(&[channels], -1.0..=1.0)?);
        let y = rig.output::<T>(&[batch, pixels, channels])?;
        let (x_in, gain_in, bias_in) = (in_groups_of(&x, size), in_groups_of(&gain, size), in_groups_of(&bias, size));
        example_kernels::group_norm(&rig.device, &mut in_groups_of(&y, size)?, &x_in?, &gain_in?, &bias_in?, 0.01)?;
        let moments = Vec::from_iter((0..batch * groups).map(|number| {
            let rows = (0..pixels).map(|pixel| x.row(number / groups * pixels + pixel));
            let values = rows.flat_map(|row| &row[number % groups * size..][..size]);
            let mean = values.clone().sum::<f64>() / (pixels * size) as f64;
            (mean, values.map(|value| (value - mean).powi(2)).sum::<f64>() / (pixels * size) as f64)
        }));
        y.close_to(|i| {
            let (mean, variance) = moments[i / (pixels * channels) * groups + i % channels / size];
            let scale = gain.values[i % channels] / (variance + 0.01).sqrt();
            // The mean is a sum of up to 128 values near 100, each rounded.
            ((x.values[i] - mean) * scale + bias.values[i % channels], 32.0 * UNIT * 108.0 * scale)
        })?;
    }
    Ok(())
}

pub fn quantise_groups(rig: &mut Rig) -> Result<()> {
    for size in [1, 5, 16, 32, 48, 128, 256] {
        let [rows, groups] = rig.case([9, 600 / size]);
        let (w, bytes) = (rig.uniform::<f16>(&[rows, groups * size], -3.0..=3.0)?, rig.output(&[rows, groups * size])?);
        let mut scales = rig.output(&[rows, groups])?;
        let (mut to, from) = (in_groups_of(&bytes, size)?, in_groups_of(&w, size)?);
        example_kernels::quantise_groups(&rig.device, &mut to, &mut scales.tensor, &from)?;
        let scale =
            |group: usize| w.values[group * size..][..size].iter().fold(0.0, |peak, w| w.abs().max(peak)) / 127.0;
        scales.close_to(|group| (scale(group), 4.0 * UNIT * scale(group)))?;
        bytes.close_to(|i| (w.values[i] / scale(i / size), 8.0 * UNIT * 127.0))?;
    }
    Ok(())
}
