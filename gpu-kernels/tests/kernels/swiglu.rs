//! `y = gate / (1 + exp(-gate)) * up`, and the same with GELU.

use std::f64::consts::PI;

use gpu_kernels::engine::{Gating, gated};
use test_rig::{Array, Bound, Number, Placement, Placement::Framed};
use tile_dsl::{Float, bf16, f16};
use tile_runtime::Result;

use crate::{
    layer_norm::COLUMNS,
    rig::{Rig, describe},
};

pub const GATINGS: [Gating; 2] = [Gating::Silu, Gating::Gelu];

/// The exponent is rounded, so the exponential's error grows with it.
pub fn reference<T: Number>(gating: Gating, gate @ Bound { value: x, .. }: Bound, up: Bound) -> Bound {
    // The exponent, its roundings, and the activation's steepest slope.
    let (exponent, roundings, slope) = match gating {
        Gating::Silu => (x, 2.0, 1.1),
        Gating::Gelu => ((8.0 / PI).sqrt() * (x + 0.044_715 * x.powi(3)), 8.0, 1.13),
    };
    let active = x / (1.0 + (-exponent).exp());
    let error = slope * gate.error + (16.0 + roundings * exponent.abs()) * f32::UNIT * active.abs() + 1e-35;
    Bound { value: active * up.value, error: error * (up.value.abs() + up.error) + active.abs() * up.error }
        .rounded::<T>()
}

fn run<T: Number + Float>(rig: &mut Rig, shape: [usize; 2], deviation: f64, placements: [Placement; 3]) -> Result<()> {
    let case = describe!("swiglu {} {shape:?} by {deviation} {placements:?}", T::TYPE);
    let (gate, up) = (rig.noise::<T>(&shape, placements[1], deviation)?, rig.noise::<T>(&shape, placements[2], 1.0)?);
    let mut y = rig.output::<T>(&shape, placements[0])?;
    gpu_kernels::swiglu(&rig.device, &mut y.tensor, &gate.tensor, &up.tensor)?;
    let check = |y: &Array<T>, gating| {
        let element = |(&gate, &up)| reference::<T>(gating, Bound::exact(gate), Bound::exact(up));
        y.check(&case, |row| gate.row(row).iter().zip(up.row(row)).map(element).collect())
    };
    check(&y, Gating::Silu)?;
    gated(&rig.device, &mut y.tensor, &gate.tensor, &up.tensor, Gating::Gelu)?;
    check(&y, Gating::Gelu)
}

pub fn swiglu_edges(rig: &mut Rig) -> Result<()> {
    for shape in COLUMNS.map(|columns| [3, columns]).into_iter().chain([[0, 5], [67, 48]]) {
        run::<f16>(rig, shape, 2.0, [Framed; 3])?;
        run::<bf16>(rig, shape, 2.0, [Framed; 3])?;
    }
    run::<f16>(rig, [2, 301], 200.0, [Framed; 3])
}

pub fn swiglu_views(rig: &mut Rig) -> Result<()> {
    Placement::mixes().try_for_each(|placements| run::<f16>(rig, [7, 1031], 2.0, placements))
}
