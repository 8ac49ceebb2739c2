//! `y = gate / (1 + exp(-gate)) * up`.

use crate::test_rig::{Bound, Number, Placement, Placement::Framed};
use tile_dsl::{Float, bf16, f16};
use tile_runtime::Result;

use super::{
    layer_norm::COLUMNS,
    rig::{Rig, describe},
};

/// SiLU's slope is nowhere steeper.
const MAX_SLOPE: f64 = 1.1;

/// The exponent is rounded, so the exponential's error grows with it.
pub fn reference<T: Number>(gate: Bound, up: Bound) -> Bound {
    let silu = gate.value / (1.0 + (-gate.value).exp());
    let silu_error = MAX_SLOPE * gate.error + (16.0 + 2.0 * gate.value.abs()) * f32::UNIT * silu.abs() + 1e-35;
    Bound { value: silu * up.value, error: silu_error * (up.value.abs() + up.error) + silu.abs() * up.error }
        .rounded::<T>()
}

fn run<T: Number + Float>(rig: &mut Rig, shape: [usize; 2], deviation: f64, placements: [Placement; 3]) -> Result<()> {
    let case = describe!("swiglu {} {shape:?} by {deviation} {placements:?}", T::TYPE);
    let (gate, up) = (rig.noise::<T>(&shape, placements[1], deviation)?, rig.noise::<T>(&shape, placements[2], 1.0)?);
    let mut y = rig.output::<T>(&shape, placements[0])?;
    gpu_kernels::swiglu(&rig.device, &mut y.tensor, &gate.tensor, &up.tensor)?;
    let element = |(&gate, &up)| reference::<T>(Bound::exact(gate), Bound::exact(up));
    y.check(&case, |row| gate.row(row).iter().zip(up.row(row)).map(element).collect())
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
