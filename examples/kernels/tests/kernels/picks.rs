//! Inputs that are read at an index from a tensor. Whatever no index picks is NaN, and sums are exact.

use example_kernels::operations;
use test_rig::dot;
use tile_runtime::Result;

use crate::rig::{CASES, LAUNCHES, Rig, live, place};

pub fn picked_dot(rig: &mut Rig) -> Result<()> {
    for _ in 0..CASES {
        let [batch, experts, n, k] = rig.case([12, 9, 40, 160]);
        let (picks, x) = (rig.indices(&[batch], experts)?, rig.operand(&[batch, k], -9..=9)?);
        let is_picked = |expert: usize| picks.values.contains(&(expert as f64));
        let w = rig.whole_where(&[experts, n, k], -9..=9, |i| is_picked(i / (n * k)))?;
        let (bias, mut y) = (rig.whole_where(&[experts, n], 1..=99, |i| is_picked(i / n))?, rig.output(&[batch, n])?);
        operations::picked_dot(&rig.device, &mut y.tensor, &x.tensor, &w.tensor, &bias.tensor, &picks.tensor)?;
        y.equals(|i| {
            let row = place(picks.values[i / n], experts).map(|expert| expert * n + i % n);
            row.map_or(0.0, |row| dot(x.row(i / n), w.row(row)).0 + bias.values[row])
        })?;
    }
    Ok(())
}

fn multiply(rig: &mut Rig, group: usize, [batch, experts, m, n, k]: [usize; 5]) -> Result<()> {
    let (picks, lengths, rows) = (rig.indices(&[batch], experts)?, rig.indices(&[batch], k)?, m * group);
    let (expert, end) = (|b: usize| place(picks.values[b], experts), |b: usize| live(lengths.values[b], k));
    let depth = |e: usize| (0..batch).filter(|&b| expert(b) == Some(e)).map(end).max().unwrap_or(0);
    let depths = Vec::from_iter((0..experts).map(depth));
    let x = rig.whole_where(&[batch, m, group, k], -3..=3, |i| i % k < end(i / (rows * k)))?;
    let w = rig.whole_where(&[experts, n, k], -3..=3, |i| i % k < depths[i / (n * k)])?;
    let element = |i: usize| {
        let b = i / (rows * n);
        expert(b).map_or(0.0, |expert| dot(&x.row(i / n)[..end(b)], w.row(expert * n + i % n)).0)
    };
    let expected = Vec::from_iter((0..batch * rows * n).map(element));
    for _ in 0..LAUNCHES {
        let mut y = rig.output(&[batch, m, group, n])?;
        operations::picked_product(&rig.device, &mut y.tensor, &x.tensor, &w.tensor, &picks.tensor, &lengths.tensor)?;
        y.equals(|i| expected[i])?;
    }
    Ok(())
}

pub fn picked_product(rig: &mut Rig) -> Result<()> {
    for group in [1, 1, 2, 3, 4, 7, 24, 33, 64] {
        let sizes = rig.aligned_case([5, 4, 140 / group, 100, 200]);
        multiply(rig, group, sizes)?;
    }
    // Few tiles and a long loop, which a GPU splits, and then several tiles for each of its blocks.
    let cases = [(1, [6, 2, 3, 24, 4001]), (3, [5, 3, 5, 70, 1500]), (7, [4, 2, 10, 9, 2051]), (2, [300, 5, 2, 8, 70])];
    cases.into_iter().try_for_each(|(group, sizes)| multiply(rig, group, sizes))
}
