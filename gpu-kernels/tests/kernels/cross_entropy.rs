//! `loss = ln(sum(exp(logits))) - logits[target]`.

use std::ops::Range;

use test_rig::{Bound, Number, Placement, Placement::Framed, sum_error};
use tile_runtime::Result;

use crate::rig::{Rig, describe};

/// The first row's target is its first token, the second's its last, and the last two rows are not finite.
fn run(rig: &mut Rig, length: usize, mean: f64, at: [Placement; 3]) -> Result<()> {
    let (case, mut values) =
        (describe!("cross_entropy of {length} around {mean} {at:?}"), rig.normal(&[5, length], mean, 4.0));
    (values[4 * length - 1], values[4 * length]) = (f64::NAN, f64::INFINITY);
    let targets = [0, length - 1, length / 2, 0, 0];
    let (logits, ids) =
        (rig.input::<f32>(&[5, length], at[1], &values)?, rig.input(&[5], at[2], &targets.map(|id| id as f64))?);
    let mut loss = rig.state::<f32>(&[5], at[0], &[-1.0; 5])?;
    gpu_kernels::cross_entropy(&rig.device, &mut loss.tensor, &logits.tensor, &ids.tensor)?;
    let reference = |row: usize| {
        let (logits, peak) = (logits.row(row), logits.row(row).iter().copied().fold(f64::MIN, f64::max));
        let value = peak + logits.iter().map(|logit| (logit - peak).exp()).sum::<f64>().ln() - logits[targets[row]];
        // The peak is scaled to powers of 2 and back.
        Bound { value, error: sum_error(length) + 8.0 * f32::UNIT * (peak.abs() + value) }
    };
    loss.check(&case, |_| (0..5).map(reference).collect())
}

pub fn cross_entropy_edges(rig: &mut Rig) -> Result<()> {
    for length in [1, 2, 17, 4095, 4096, 4097, 50_257] {
        [0.0, -250.0, 250.0].into_iter().try_for_each(|mean| run(rig, length, mean, [Framed; 3]))?;
    }
    Ok(())
}

pub fn cross_entropy_views(rig: &mut Rig) -> Result<()> {
    Placement::mixes().try_for_each(|at| run(rig, 4111, 0.0, at))
}

pub fn cross_entropy_masked_tiles(rig: &mut Rig) -> Result<()> {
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
    let logits = rig.input::<f32>(&[rows.len(), LENGTH], Framed, &values)?;
    let ids = rig.input(&[rows.len()], Framed, &targets)?;
    let mut loss = rig.state::<f32>(&[rows.len()], Framed, &vec![-1.0; rows.len()])?;
    gpu_kernels::cross_entropy(&rig.device, &mut loss.tensor, &logits.tensor, &ids.tensor)?;
    // No logit is over 7.
    loss.close_to(|row| (rows[row].2, sum_error(LENGTH) + 8.0 * f32::UNIT * (7.0 + rows[row].2)))
}
