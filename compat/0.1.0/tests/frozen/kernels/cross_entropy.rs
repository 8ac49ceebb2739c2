//! `loss = ln(sum(exp(logits))) - logits[target]`.

use crate::test_rig::{Bound, Number, Placement, Placement::Framed, sum_error};
use tile_runtime::Result;

use super::rig::{Rig, describe};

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
