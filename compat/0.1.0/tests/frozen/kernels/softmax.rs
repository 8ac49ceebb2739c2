//! `y = exp(x - max) / sum`, along each row.

use crate::test_rig::{Bound, Number, Placement, Placement::Framed, sum_error};
use tile_dsl::{Float, bf16, f16};
use tile_runtime::Result;

use super::{
    layer_norm::COLUMNS,
    rig::{Rig, describe, launch},
};

/// An exponent takes up to four roundings, and its absolute error becomes the result's relative one.
pub fn reference(x: &[f64]) -> Vec<Bound> {
    let max = x.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let total: f64 = x.iter().map(|x| (x - max).exp()).sum();
    let total_error = sum_error(x.len());
    let element = |&x: &f64| {
        if x == f64::NEG_INFINITY {
            return Bound::exact(0.0);
        }
        let value = (x - max).exp() / total;
        Bound { value, error: value * (4.0 * f32::UNIT * (max - x) + total_error) }
    };
    x.iter().map(element).collect()
}

fn run<F: Number + Float>(rig: &Rig, shape: [usize; 2], values: &[f64], placements: [Placement; 2]) -> Result<()> {
    let case = describe!("softmax {} {shape:?} {placements:?}", F::TYPE);
    let (mut y, x) = (rig.output::<F>(&shape, placements[0])?, rig.input::<F>(&shape, placements[1], values)?);
    launch!(rig, softmax, y.tensor, [x.tensor])?;
    y.check(&case, |row| reference(x.row(row)).into_iter().map(Bound::rounded::<F>).collect())
}

fn run_all_types(rig: &Rig, shape: [usize; 2], values: &[f64], placements: [Placement; 2]) -> Result<()> {
    run::<f16>(rig, shape, values, placements)?;
    run::<bf16>(rig, shape, values, placements)?;
    run::<f32>(rig, shape, values, placements)
}

fn run_random(rig: &mut Rig, shape: [usize; 2], mean: f64, placements: [Placement; 2]) -> Result<()> {
    let values = rig.normal(&shape, mean, 2.0);
    run_all_types(rig, shape, &values, placements)
}

pub fn softmax_edges(rig: &mut Rig) -> Result<()> {
    let mut shapes =
        COLUMNS.map(|columns| [5, columns]).into_iter().chain([0, 1, 3, 4, 7, 9, 67].map(|rows| [rows, 48]));
    shapes.try_for_each(|shape| run_random(rig, shape, 0.0, [Framed; 2]))
}

pub fn softmax_views(rig: &mut Rig) -> Result<()> {
    Placement::mixes().try_for_each(|placements| run_random(rig, [7, 131], 0.0, placements))?;
    run_random(rig, [3, 8192], 0.0, [Placement::Shifted; 2])
}

/// A zero from beyond the row's end, or a finite stand-in for minus infinity, would be taken for the maximum.
pub fn softmax_negative_scores(rig: &mut Rig) -> Result<()> {
    for shape in [[5, 17], [5, 1031]] {
        run_random(rig, shape, -200.0, [Framed; 2])?;
        for mean in [-100_000.0, 100_000.0] {
            let values = rig.normal(&shape, mean, 2.0);
            run::<f32>(rig, shape, &values, [Framed; 2])?;
            run::<bf16>(rig, shape, &values, [Framed; 2])?;
        }
    }
    Ok(())
}

pub fn softmax_masked_rows(rig: &mut Rig) -> Result<()> {
    for columns in [1, 17, 1031, 8192] {
        let mut values = rig.normal(&[5, columns], 0.0, 2.0);
        let masks = [0..columns, 0..0, 0..columns - 1, columns / 2..columns, 0..columns];
        for (row, masked) in values.chunks_mut(columns).zip(masks) {
            row[masked].fill(f64::NEG_INFINITY);
        }
        run_all_types(rig, [5, columns], &values, [Framed; 2])?;
    }
    Ok(())
}

pub fn softmax_many_rows(rig: &mut Rig) -> Result<()> {
    run_random(rig, [4099, 768], 0.0, [Framed; 2])
}
