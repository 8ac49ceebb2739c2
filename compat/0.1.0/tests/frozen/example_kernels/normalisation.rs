//! LayerNorm, forwards and backwards.

use crate::test_rig::dot;
use tile_runtime::Result;

use super::rig::{CASES, Rig, UNIT};

const EPSILON: f32 = 0.25;

/// A row at mean 0 and variance 1.
fn standardise(row: &[f64]) -> Vec<f64> {
    let mean = row.iter().sum::<f64>() / row.len() as f64;
    let variance = row.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / row.len() as f64;
    let scale = (variance + f64::from(EPSILON)).sqrt().recip();
    row.iter().map(|x| (x - mean) * scale).collect()
}

pub fn welford_layer_norm(rig: &mut Rig) -> Result<()> {
    for case in 0..CASES {
        let shape @ [rows, columns] = if case == 0 { [2, 100_000] } else { rig.case([4, 5000]) };
        // Around 1000, the mean of the squares less the square of the mean would be off by a tenth.
        let (x, mut y) = (rig.uniform(&shape, 999.0..=1001.0)?, rig.output(&shape)?);
        let (gain, bias) = (rig.uniform(&[columns], -1.0..=1.0)?, rig.uniform(&[columns], -1.0..=1.0)?);
        compat_0_1_0::examples::welford_layer_norm(
            &rig.device,
            &mut y.tensor,
            &x.tensor,
            &gain.tensor,
            &bias.tensor,
            EPSILON,
        )?;
        let normal: Vec<f64> = (0..rows).flat_map(|row| standardise(x.row(row))).collect();
        // The mean is rounded at each of some 200 merges, whose errors add like a random walk; the scale is at most 2.
        let error = 2.0 * 16.0 * 1000.0 * UNIT;
        y.close_to(|i| (normal[i] * gain.values[i % columns] + bias.values[i % columns], error))?;
    }
    Ok(())
}

pub fn layer_norm_backward(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let shape @ [rows, columns] = rig.case([20, 1024]);
        let (x, dy) = (rig.uniform(&shape, -1.0..=1.0)?, rig.uniform(&shape, -1.0..=1.0)?);
        let (gain, mut dx) = (rig.uniform(&[columns], -1.0..=1.0)?, rig.output(&shape)?);
        let (mut dgain, mut dbias) = (rig.whole(&[columns], 1..=1)?, rig.whole(&[columns], 1..=1)?);
        let [dx_out, dgain_out, dbias_out] = [&mut dx, &mut dgain, &mut dbias].map(|array| &mut array.tensor);
        let [dy_in, x_in, gain_in] = [&dy, &x, &gain].map(|array| &array.tensor);
        compat_0_1_0::examples::layer_norm_backward(
            &rig.device,
            dx_out,
            dgain_out,
            dbias_out,
            dy_in,
            x_in,
            gain_in,
            EPSILON,
        )?;

        // Each term is at most about 2, and rounded at most 64 times.
        let error = 2.0 * 64.0 * UNIT;
        let normal: Vec<Vec<f64>> = (0..rows).map(|row| standardise(x.row(row))).collect();
        let down = |term: &dyn Fn(usize) -> f64| (1.0 + (0..rows).map(term).sum::<f64>(), error * rows as f64);
        dgain.close_to(|column| down(&|row| dy.row(row)[column] * normal[row][column]))?;
        dbias.close_to(|column| down(&|row| dy.row(row)[column]))?;

        // The gradient by central differences, which shares no formula with the kernel.
        let objective = |row: usize, column: usize, step: f64| {
            let mut moved = x.row(row).to_vec();
            moved[column] += step;
            let y: Vec<f64> = standardise(&moved).iter().zip(&gain.values).map(|(x, gain)| x * gain).collect();
            dot(&y, dy.row(row)).0
        };
        let slope = |row, column| (objective(row, column, 1e-4) - objective(row, column, -1e-4)) / 2e-4;
        dx.close_to(|i| (slope(i / columns, i % columns), error))?;
    }
    Ok(())
}
