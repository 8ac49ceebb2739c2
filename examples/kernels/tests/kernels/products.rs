//! Kernels on the tensor cores. Products of small whole numbers are exact.

use example_kernels::operations::product;
use test_rig::{Bound, Number, Placement, dot, exactly};
use tile_dsl::{bf16, f16};
use tile_runtime::Result;

use crate::rig::{CASES, Rig, UNIT};

/// The exact sum of rows of `width` values, each times its score.
pub fn weighted_values<'a>(width: usize, terms: impl Iterator<Item = (f64, &'a [f64])>) -> Vec<Bound> {
    let mut sums = vec![0.0; width];
    for (score, values) in terms {
        sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += score * value);
    }
    exactly(sums)
}

pub fn gated_matmul(rig: &mut Rig) -> Result<()> {
    for case in 0..CASES {
        let [m, n, k] = if case == 0 { [130, 100, 511] } else { rig.aligned_case([270, 200, 200]) };
        let (x, mut y) = (rig.whole::<bf16>(&[m, k], -1..=1)?, rig.output(&[m, n])?);
        let (gate, up) = (rig.whole(&[n, k], -1..=1)?, rig.whole(&[n, k], -3..=3)?);
        example_kernels::gated_matmul(&rig.device, &mut y.tensor, &x.tensor, &gate.tensor, &up.tensor)?;
        y.close_to(|i| {
            let [gate, up] = [&gate, &up].map(|w| dot(x.row(i / n), w.row(i % n)).0);
            let value = gate / (1.0 + (-gate).exp()) * up;
            (value, (16.0 + 2.0 * gate.abs()) * UNIT * value.abs() + 1e-30)
        })?;
    }
    Ok(())
}

pub fn window_attention(rig: &mut Rig) -> Result<()> {
    for window in [0, 1, 2, 17, 63, 64, 65, 100, 129, 1000, i32::MAX, i32::MIN] {
        let shape @ [_, heads, length, width] = rig.aligned_case([2, 3, 300, 64]);
        let mut noise = || rig.uniform::<f16>(&shape, -1.0..=1.0);
        let (q, k, v) = (noise()?, noise()?, noise()?);
        let (slopes, mut out) = (rig.uniform(&[heads], 0.0..=0.05)?, rig.output(&shape)?);
        let [queries, keys, values] = [&q, &k, &v].map(|array| &array.tensor);
        example_kernels::window_attention(
            &rig.device,
            &mut out.tensor,
            queries,
            keys,
            values,
            &slopes.tensor,
            window,
            0.5,
        )?;
        let attend = |query: usize| {
            let (slope, seen) =
                (slopes.values[query / length % heads], (query % length + 1).min(window.max(0) as usize));
            let weight = |back: usize| (0.5 * dot(q.row(query), k.row(query - back)).0 - slope * back as f64).exp();
            let weights: Vec<f64> = (0..seen).map(weight).collect();
            let (total, v) = (weights.iter().sum::<f64>(), &v);
            (0..width).map(move |d| (0..seen).map(|back| weights[back] / total * v.row(query - back)[d]).sum::<f64>())
        };
        let expected: Vec<f64> = (0..q.values.len() / width).flat_map(attend).collect();
        // The tensor cores take weights rounded to f16, and no value is beyond ±1.
        out.close_to(|i| (expected[i], f16::UNIT))?;
    }
    Ok(())
}

fn multiply(rig: &mut Rig, [m, n, k]: [usize; 3]) -> Result<()> {
    let (x, w) = (rig.whole(&[m, k], -3..=3)?, rig.whole(&[n, k], -3..=3)?);
    let (mut y, mut sums) = (rig.output(&[m, n])?, rig.whole(&[n], 0..=0)?);
    product(&rig.device, &mut y.tensor, &mut sums.tensor, &x.tensor, &w.tensor)?;
    let expected: Vec<f64> = (0..m * n).map(|i| dot(x.row(i / n), w.row(i % n)).0).collect();
    y.equals(|i| expected[i])?;
    sums.equals(|column| expected[column..].iter().step_by(n).sum())
}

pub fn product_tile_sizes(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let lengths = rig.aligned_case([400, 170, 200]);
        multiply(rig, lengths)?;
    }
    multiply(rig, [70, 50, 511])?;
    rig.placement = Placement::Columns { start: 0, pitch: 512 };
    multiply(rig, [200, 470, 511])?;

    let (x, w) = (rig.whole(&[90], -3..=3)?, rig.whole(&[50, 90], -3..=3)?);
    let (mut y, mut sums) = (rig.output(&[70, 50])?, rig.output(&[50])?);
    product(&rig.device, &mut y.tensor, &mut sums.tensor, &x.tensor.broadcast(0, 70)?, &w.tensor)?;
    y.equals(|i| dot(&x.values, w.row(i % 50)).0)
}

pub fn product_of_any_view(rig: &mut Rig) -> Result<()> {
    for placement in [Placement::Columns { start: 1, pitch: 512 }].into_iter().chain([Placement::Scattered(0); CASES]) {
        rig.placement = placement;
        multiply(rig, [9, 20, 511])?;
    }
    Ok(())
}
