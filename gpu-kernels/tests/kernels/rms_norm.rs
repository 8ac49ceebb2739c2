//! `y = x / sqrt(mean(x^2) + epsilon) * gain`.

use test_rig::{Bound, Number, Placement, Placement::Framed, dot, sum_error};
use tile_dsl::{Float, bf16, f16};
use tile_runtime::Result;

use crate::{
    layer_norm::{COLUMNS, EPSILON},
    rig::{Rig, describe},
};

pub fn reference(x: &[f64], gain: &[f64]) -> Vec<Bound> {
    let scale = (dot(x, x).0 / x.len() as f64 + f64::from(EPSILON)).sqrt().recip();
    let bound = |value: f64| Bound { value, error: sum_error(x.len()) * value.abs() };
    x.iter().zip(gain).map(|(x, gain)| bound(x * scale * gain)).collect()
}

fn run<T: Number + Float>(rig: &mut Rig, shape: [usize; 2], deviation: f64, placements: [Placement; 3]) -> Result<()> {
    let case = describe!("rms_norm {} {shape:?} by {deviation} {placements:?}", T::TYPE);
    let (x, gain) =
        (rig.noise::<f32>(&shape, placements[1], deviation)?, rig.noise::<f32>(&shape[1..], placements[2], 1.0)?);
    let mut y = rig.output::<T>(&shape, placements[0])?;
    gpu_kernels::rms_norm(&rig.device, &mut y.tensor, &x.tensor, &gain.tensor, EPSILON)?;
    y.check(&case, |row| reference(x.row(row), &gain.values).into_iter().map(Bound::rounded::<T>).collect())
}

pub fn rms_norm_edges(rig: &mut Rig) -> Result<()> {
    for shape in COLUMNS.map(|columns| [5, columns]).into_iter().chain([0, 1, 67].map(|rows| [rows, 48])) {
        run::<f16>(rig, shape, 2.0, [Framed; 3])?;
        run::<bf16>(rig, shape, 2.0, [Framed; 3])?;
    }
    // Zeros, a row that epsilon outweighs, and squares that would overflow f16.
    [0.0, 1e-3, 27_000.0].into_iter().try_for_each(|deviation| run::<f16>(rig, [2, 577], deviation, [Framed; 3]))
}

pub fn rms_norm_views(rig: &mut Rig) -> Result<()> {
    Placement::mixes().try_for_each(|placements| run::<f16>(rig, [7, 131], 2.0, placements))
}

pub fn norms_are_added(rig: &mut Rig) -> Result<()> {
    let views = Placement::mixes().map(|at| ([7, 131], at));
    for (shape, [x_at, branch_at, gain_at]) in
        COLUMNS.map(|columns| ([5, columns], [Framed; 3])).into_iter().chain(views)
    {
        let (before, branch) = (rig.normal(&shape, 0.0, 1.0), rig.noise::<f32>(&shape, branch_at, 30_000.0)?);
        let (mut x, gain) = (rig.state::<f32>(&shape, x_at, &before)?, rig.noise::<f32>(&shape[1..], gain_at, 1.0)?);
        gpu_kernels::engine::add_rms_norm(&rig.device, &mut x.tensor, &branch.tensor, &gain.tensor, EPSILON)?;
        x.check(&describe!("add_rms_norm {shape:?}"), |row| {
            let add = |(added, before): (Bound, &f64)| Bound { value: before + added.value, ..added }.rounded::<f32>();
            reference(branch.row(row), &gain.values).into_iter().zip(x.row(row)).map(add).collect()
        })?;
    }
    Ok(())
}
