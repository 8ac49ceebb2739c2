//! The examples that neither normalise nor multiply. Sums are of small whole numbers, and so exact.

use std::ops::Range;

use test_rig::Number;
use tile_dsl::{Float, bf16};
use tile_runtime::Result;

use crate::rig::{CASES, Rig, UNIT, place};

pub fn column_sums(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let [rows, columns] = rig.case([200, 250]);
        let (x, mut sums) = (rig.whole(&[rows, columns], -99..=99)?, rig.output(&[columns])?);
        example_kernels::column_sums(&rig.device, &mut sums.tensor, &x.tensor)?;
        sums.equals(|column| (0..rows).map(|row| x.row(row)[column]).sum())?;
    }
    Ok(())
}

pub fn cross_entropy(rig: &mut Rig) -> Result<()> {
    fn check<T: Number + Float>(rig: &mut Rig, rows: usize, columns: usize) -> Result<()> {
        // `exp` of these overflows unless the peak is taken out.
        let (logits, targets) = (rig.uniform::<T>(&[rows, columns], 90.0..=110.0)?, rig.indices(&[rows], columns)?);
        let mut loss = rig.output(&[rows])?;
        example_kernels::cross_entropy(&rig.device, &mut loss.tensor, &logits.tensor, &targets.tensor)?;
        loss.close_to(|row| {
            let target = place(targets.values[row], columns).map_or(0.0, |column| logits.row(row)[column]);
            // A sum is rounded at most 200 times on its way, and its relative error is the logarithm's absolute one.
            (logits.row(row).iter().map(|x| x.exp()).sum::<f64>().ln() - target, 256.0 * UNIT)
        })
    }
    check::<bf16>(rig, 6, 50_257)?;
    check::<f32>(rig, 6, 50_257)?;
    for _ in 0..CASES {
        let [rows, columns] = rig.case([6, 9000]);
        check::<f32>(rig, rows, columns)?;
    }
    Ok(())
}

pub fn cross_entropy_masked_tiles<T: Number + Float>(rig: &mut Rig) -> Result<()> {
    const TILE: usize = 4096;
    const LENGTH: usize = 3 * TILE + 100;
    // A row's masked logits, its target, and the loss from PyTorch 2.14's `cross_entropy` in float64.
    let rows = [
        (0..TILE, TILE, 12.775461660275234),
        (0..3 * TILE, LENGTH - 1, 5.662422996323974),
        (TILE..2 * TILE, 2 * TILE, 9.095923390789695),
        (TILE..LENGTH, 0, 14.416761741122528),
        (3 * TILE..LENGTH, 5, 12.824325558128189),
        (0..TILE, 5, f64::INFINITY),
        (TILE..2 * TILE, TILE + 5, f64::INFINITY),
        (TILE..LENGTH, LENGTH - 1, f64::INFINITY),
        (0..LENGTH, 5, f64::NAN),
    ];
    // Each tile has a higher peak than the last.
    let logit = |i: usize| (i * i % 251 % 17) as f64 / 2.0 - 4.0 + (i / TILE) as f64;
    let masked = |masked: &Range<usize>, i| if masked.contains(&i) { f64::NEG_INFINITY } else { logit(i) };
    let values = Vec::from_iter(rows.iter().flat_map(|(range, ..)| (0..LENGTH).map(|i| masked(range, i))));
    let targets = rows.each_ref().map(|&(_, target, _)| target as f64);
    let (logits, targets) = (rig.array::<T>(&[rows.len(), LENGTH], &values)?, rig.array(&[rows.len()], &targets)?);
    let mut loss = rig.output(&[rows.len()])?;
    example_kernels::cross_entropy(&rig.device, &mut loss.tensor, &logits.tensor, &targets.tensor)?;
    loss.close_to(|row| (rows[row].2, 256.0 * UNIT))
}

pub fn cumulative_sum(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let shape @ [_, columns] = rig.case([6, 7000]);
        let (x, mut y) = (rig.whole(&shape, -99..=99)?, rig.output(&shape)?);
        example_kernels::cumulative_sum(&rig.device, &mut y.tensor, &x.tensor)?;
        let mut sums = x.values.clone();
        (0..sums.len()).filter(|i| i % columns > 0).for_each(|i| sums[i] += sums[i - 1]);
        y.equals(|i| sums[i])?;
    }
    Ok(())
}

pub fn histogram(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let [count, bins] = rig.case([20_000, 40]);
        let mut values = rig.whole_numbers(count, -30..=130);
        values.extend([f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1e30]);
        let (x, mut counts) = (rig.array(&[values.len()], &values)?, rig.whole(&[bins], 0..=0)?);
        example_kernels::histogram(&rig.device, &mut counts.tensor, &x.tensor, -8.0, 4.0)?;
        counts.equals(|bin| values.iter().filter(|&x| ((x + 8.0) / 4.0).floor() == bin as f64).count() as f64)?;
    }
    Ok(())
}

pub fn squared_distances(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let [m, n, k] = rig.case([110, 170, 40]);
        // Far from the origin, where the expanded square would cancel.
        let (a, b) = (rig.whole(&[m, k], 9990..=9999)?, rig.whole(&[n, k], 9990..=9999)?);
        let mut distances = rig.output(&[m, n])?;
        example_kernels::squared_distances(&rig.device, &mut distances.tensor, &a.tensor, &b.tensor)?;
        distances.equals(|i| a.row(i / n).iter().zip(b.row(i % n)).map(|(a, b)| (a - b).powi(2)).sum())?;
    }
    Ok(())
}

pub fn transpose(rig: &mut Rig) -> Result<()> {
    fn check<T: Number + Float>(rig: &mut Rig) -> Result<()> {
        let [m, n] = rig.case([270, 270]);
        let (x, mut y) = (rig.uniform::<T>(&[m, n], -99.0..=99.0)?, rig.output(&[n, m])?);
        example_kernels::transpose(&rig.device, &mut y.tensor, &x.tensor)?;
        y.equals(|i| x.row(i % m)[i / m])
    }
    for _ in 0..CASES {
        check::<f32>(rig)?;
        check::<bf16>(rig)?;
        check::<i8>(rig)?;
    }
    Ok(())
}
