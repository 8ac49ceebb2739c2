//! `y = x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 x^3)))`.

use std::f64::consts::FRAC_2_PI;

use crate::test_rig::{Array, Bound, Number, Placement, Placement::Framed};
use tile_dsl::{Float, bf16, f16};
use tile_runtime::{Device, Result};

use super::{
    layer_norm::COLUMNS,
    rig::{Rig, describe, launch},
};

/// GELU's slope is nowhere steeper.
const MAX_SLOPE: f64 = 1.13;

/// GELU on its way to a `Y`. The GPU's `tanh` instruction is specified to f16's precision, which only a 16-bit result
/// may settle for. Otherwise it takes a few roundings in f32.
pub fn reference<Y>(device: &Device, Bound { value: x, error }: Bound) -> Bound {
    let tanh_error = if device.is_gpu() && size_of::<Y>() == 2 { f16::UNIT } else { 16.0 * f32::UNIT };
    let value = 0.5 * x * (1.0 + (FRAC_2_PI.sqrt() * (x + 0.044_715 * x.powi(3))).tanh());
    Bound { value, error: MAX_SLOPE * error + 0.5 * x.abs() * tanh_error }
}

/// GELU by the error function, which the DSL gives within 10^-6. Here it is a series whose terms all have one sign.
fn exact_reference(x: f64) -> Bound {
    let near = x.clamp(-8.0, 8.0);
    let terms =
        (1..200).scan(near, |term, n| Some(std::mem::replace(term, *term * near * near / f64::from(2 * n + 1))));
    let erf = FRAC_2_PI.sqrt() * (-0.5 * near * near).exp() * terms.sum::<f64>();
    Bound { value: 0.5 * x * (1.0 + erf), error: 0.5 * x.abs() * (1e-6 + 4.0 * f32::UNIT) }
}

pub fn check<F: Number>(device: &Device, case: &str, y: &Array<F>, x: &Array<F>) -> Result<()> {
    y.check(case, |row| x.row(row).iter().map(|&x| reference::<F>(device, Bound::exact(x)).rounded::<F>()).collect())
}

fn run<F: Number + Float>(rig: &Rig, shape: [usize; 2], values: &[f64], placements: [Placement; 2]) -> Result<()> {
    let case = describe!("gelu {} {shape:?} {placements:?}", F::TYPE);
    let (mut y, x) = (rig.output::<F>(&shape, placements[0])?, rig.input::<F>(&shape, placements[1], values)?);
    launch!(rig, gelu, y.tensor, [x.tensor])?;
    check(&rig.device, &case, &y, &x)
}

fn run_exact<F: Number + Float>(rig: &mut Rig, shape: [usize; 2], deviation: f64, placement: Placement) -> Result<()> {
    let (case, values) =
        (describe!("exact_gelu {} {shape:?} {placement:?}", F::TYPE), rig.normal(&shape, 0.0, deviation));
    let mut x = rig.state::<F>(&shape, placement, &values)?;
    gpu_kernels::exact_gelu(&rig.device, &mut x.tensor)?;
    x.check(&case, |row| x.row(row).iter().map(|&x| exact_reference(x).rounded::<F>()).collect())
}

fn run_all_types(rig: &mut Rig, shape: [usize; 2], deviation: f64, placements: [Placement; 2]) -> Result<()> {
    let values = rig.normal(&shape, 0.0, deviation);
    run::<f16>(rig, shape, &values, placements)?;
    run::<bf16>(rig, shape, &values, placements)?;
    run::<f32>(rig, shape, &values, placements)
}

pub fn gelu_edges(rig: &mut Rig) -> Result<()> {
    let mut shapes = COLUMNS.map(|columns| [3, columns]).into_iter().chain([[0, 5], [1, 1], [67, 48], [2, 20_011]]);
    shapes.try_for_each(|shape| run_all_types(rig, shape, 2.0, [Framed; 2]))
}

pub fn gelu_views(rig: &mut Rig) -> Result<()> {
    Placement::mixes().try_for_each(|placements| run_all_types(rig, [7, 1031], 2.0, placements))
}

pub fn gelu_extremes(rig: &mut Rig) -> Result<()> {
    run_all_types(rig, [2, 101], 1e-4, [Framed; 2])?;
    run_all_types(rig, [2, 101], 1e4, [Framed; 2])?;
    // The cubes of the last two overflow f32.
    run::<f32>(rig, [1, 5], &[0.0, 30.0, -30.0, 1e30, -1e30], [Framed; 2])
}

pub fn gelu_many_rows(rig: &mut Rig) -> Result<()> {
    run_all_types(rig, [4099, 768], 2.0, [Framed; 2])
}

pub fn exact_gelu_edges_and_views(rig: &mut Rig) -> Result<()> {
    for columns in COLUMNS {
        run_exact::<f16>(rig, [5, columns], 2.0, Framed)?;
        run_exact::<bf16>(rig, [1, columns], 1e4, Framed)?;
    }
    Placement::ALL.into_iter().try_for_each(|placement| run_exact::<f16>(rig, [9, 1031], 2.0, placement))
}
