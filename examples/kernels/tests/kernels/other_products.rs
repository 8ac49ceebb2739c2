//! Products whose sides lie any way, in `f32`, in narrow tiles, and into an `Atomic`. Those of whole numbers are exact.

use example_kernels::operations;
use test_rig::{Array, Number, Placement, dot};
use tile_dsl::{bf16, f16};
use tile_runtime::Result;

use crate::rig::{CASES, Rig, live};

/// `Σ a(k) b(k)` for `k` under `depth`.
fn sum(depth: usize, a: impl Fn(usize) -> f64, b: impl Fn(usize) -> f64) -> f64 {
    (0..depth).map(|k| a(k) * b(k)).sum()
}

pub fn tf32_matmul(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let [m, n, k] = rig.case([300, 300, 200]);
        let (x, w, mut y) =
            (rig.uniform::<f32>(&[m, k], 0.0..=1.0)?, rig.uniform(&[n, k], 0.0..=1.0)?, rig.output(&[m, n])?);
        example_kernels::tf32_matmul(&rig.device, &mut y.tensor, &x.tensor, &w.tensor)?;
        // Each side is rounded to the nearest number with 10 bits of fraction, as an `f16` is.
        y.close_to(|i| (dot(x.row(i / n), w.row(i % n)).0, 2.01 * f16::UNIT * dot(x.row(i / n), w.row(i % n)).1))?;
    }
    Ok(())
}

pub fn tf32_products(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let [m, n, k] = rig.case([150, 110, 200]);
        let (a, b, mut y) = (rig.operand(&[m, k], -999..=999)?, rig.operand(&[k, n], -9..=9)?, rig.output(&[m, n])?);
        operations::tf32_products(&rig.device, &mut y.tensor, &a.tensor, &b.tensor)?;
        y.equals(|i| 2.0 * sum(k, |k| a.row(i / n)[k], |k| b.row(k)[i % n]))?;
    }
    Ok(())
}

pub fn narrow_tiles(rig: &mut Rig) -> Result<()> {
    for case in 0..CASES {
        let [m, n, k] = if case == 0 { [70, 50, 50] } else { rig.case([150, 200, 300]) };
        let (a, b, y) = (rig.operand::<f16>(&[m, k], -3..=3)?, rig.operand(&[k, n], -3..=3)?, rig.output(&[m, n])?);
        let expected = |i| sum(k, |k| a.row(i / n)[k], |k| b.row(k)[i % n]);
        example_kernels::matmul_in_96s(&rig.device, &mut y.tensor.clone(), &a.tensor, &b.tensor)?;
        y.equals(expected)?;

        // Rows with nothing between them, in a graph.
        let packed = |values: &[f64]| Array::<f16>::state(&rig.device, &[values.len()], Placement::Framed, values);
        let (left, right, y) = (packed(&a.values)?, packed(&b.values)?, packed(&vec![0.0; m * n])?);
        let (left, right, mut out) =
            (left.tensor.split(0, [m, k])?, right.tensor.split(0, [k, n])?, y.tensor.split(0, [m, n])?);
        rig.device.capture(|| example_kernels::matmul_in_96s(&rig.device, &mut out, &left, &right))?.replay()?;
        y.equals(expected)?;
    }
    Ok(())
}

pub fn lora(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let [m, n, k, rank] = rig.case([270, 270, 200, 16]);
        let (x, w) = (rig.operand::<bf16>(&[m, k], -1..=1)?, rig.operand(&[n, k], -3..=3)?);
        let (a, b, mut y) = (rig.operand(&[k, rank], -1..=1)?, rig.operand(&[rank, n], -3..=3)?, rig.output(&[m, n])?);
        example_kernels::lora(&rig.device, &mut y.tensor, &x.tensor, &w.tensor, &a.tensor, &b.tensor, 0.5)?;
        let low = Vec::from_iter((0..m * rank).map(|i| sum(k, |k| x.row(i / rank)[k], |k| a.row(k)[i % rank])));
        y.equals(|i| {
            dot(x.row(i / n), w.row(i % n)).0 + 0.5 * sum(rank, |r| low[i / n * rank + r], |r| b.row(r)[i % n])
        })?;
    }
    Ok(())
}

pub fn transposed_left_sides(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let [m, n, k] = rig.case([270, 300, 200]);
        let (dy, x, mut dw) =
            (rig.operand::<bf16>(&[k, m], -3..=3)?, rig.operand(&[k, n], -3..=3)?, rig.output(&[m, n])?);
        example_kernels::weight_gradient(&rig.device, &mut dw.tensor, &dy.tensor, &x.tensor)?;
        dw.equals(|i| sum(k, |k| dy.row(k)[i / n], |k| x.row(k)[i % n]))?;

        let (x, w, mut y) = (rig.operand(&[k, m], -3..=3)?, rig.operand(&[n, k], -3..=3)?, rig.output(&[m, n])?);
        operations::held_product(&rig.device, &mut y.tensor, &x.tensor, &w.tensor)?;
        y.equals(|i| 3.0 * sum(k, |k| x.row(k)[i / n], |k| w.row(i % n)[k]))?;
    }
    Ok(())
}

pub fn unscheduled_matmul(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let [m, n, k] = rig.case([270, 300, 200]);
        let (x, w, mut y) =
            (rig.operand::<bf16>(&[m, k], -3..=3)?, rig.operand(&[n, k], -3..=3)?, rig.output(&[m, n])?);
        tuning::plain_matmul(&rig.device, &mut y.tensor, &x.tensor, &w.tensor)?;
        y.equals(|i| dot(x.row(i / n), w.row(i % n)).0)?;
    }
    Ok(())
}

pub fn add_transposed_product(rig: &mut Rig) -> Result<()> {
    for case in 0..2 * CASES as i32 {
        let [batch, m, n, k] = rig.case([3, 400, 150, 200]);
        let (lengths, mut total) = (rig.indices(&[batch], m)?, rig.whole(&[n, k], -9..=9)?);
        let is_live = |row: usize| row % m < live(lengths.values[row / m], m);
        let a = rig.whole_where(&[batch, m, n], -3..=3, |place| is_live(place / n))?;
        let b = rig.whole_where(&[batch, m, k], -3..=3, |place| is_live(place / k))?;
        let choice = case / 2 % 2;
        operations::add_transposed_product(
            &rig.device,
            &mut total.tensor,
            &a.tensor,
            &b.tensor,
            &lengths.tensor,
            choice,
        )?;
        let rows = Vec::from_iter((0..batch * m).filter(|&row| is_live(row)));
        total
            .equals(|i| total.values[i] + rows.iter().map(|&row| a.row(row)[i / k] * b.row(row)[i % k]).sum::<f64>())?;
    }
    Ok(())
}

pub fn add_both_ways(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let [m, n, k] = rig.case([150, 200, 130]);
        let (x, w) = (rig.operand(&[m, k], -9..=9)?, rig.operand(&[n, k], -9..=9)?);
        let (mut y, mut transposed) = (rig.whole(&[m, n], 0..=0)?, rig.whole(&[n, m], 0..=0)?);
        operations::add_both_ways(&rig.device, &mut y.tensor, &mut transposed.tensor, &x.tensor, &w.tensor)?;
        y.equals(|i| dot(x.row(i / n), w.row(i % n)).0)?;
        transposed.equals(|i| dot(x.row(i % m), w.row(i / m)).0)?;
    }
    Ok(())
}

pub fn rows_across(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let [m, n, k] = rig.case([20, 70, 100]);
        let (a, b, mut y) = (rig.whole(&[m, k], -99..=99)?, rig.whole(&[n, k], -99..=99)?, rig.output(&[m, n])?);
        operations::rows_across(&rig.device, &mut y.tensor, &a.tensor, &b.tensor)?;
        y.equals(|i| a.row(i / n).iter().sum::<f64>() + dot(b.row(i % n), b.row(i % n)).0)?;
    }
    Ok(())
}

pub fn k_means(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let [m, n, width] = rig.case([300, 200, 128]);
        let (points, centres) = (rig.operand::<f16>(&[m, width], -3..=3)?, rig.operand(&[n, width], -3..=3)?);
        let mut labels = rig.output(&[m])?;
        example_kernels::nearest_centres(&rig.device, &mut labels.tensor, &points.tensor, &centres.tensor)?;
        let distance = |point, centre| {
            points.row(point).iter().zip(centres.row(centre)).map(|(a, b)| (a - b).powi(2) as i32).sum::<i32>()
        };
        let nearest = Vec::from_iter((0..m).filter_map(|point| (0..n).min_by_key(|&centre| distance(point, centre))));
        labels.equals(|point| nearest[point] as f64)?;

        let (mut sums, mut counts) = (rig.whole(&[n, width], 0..=0)?, rig.whole(&[n], 0..=0)?);
        example_kernels::centre_sums(
            &rig.device,
            &mut sums.tensor,
            &mut counts.tensor,
            &points.tensor,
            &labels.tensor,
        )?;
        let members = |centre: usize| nearest.iter().enumerate().filter(move |&(_, &label)| label == centre);
        sums.equals(|i| members(i / width).map(|(point, _)| points.row(point)[i % width]).sum())?;
        counts.equals(|centre| members(centre).count() as f64)?;
    }
    Ok(())
}
