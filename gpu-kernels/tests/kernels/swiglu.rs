//! `y = gate / (1 + exp(-gate)) * up`, alone and behind an RMSNorm and two products.

use gpu_kernels::NORM_MATVEC_MAX;
use half::{bf16, f16};
use tile_dsl::Float;
use tile_runtime::Result;

use crate::{
    array::{Placement, Placement::Framed},
    bound::{Bound, Number, dot, sum_error},
    layer_norm::{COLUMNS, EPSILON},
    rig::{Rig, describe},
    rms_norm,
};

/// SiLU's slope is nowhere steeper.
const MAX_SLOPE: f64 = 1.1;

/// The exponent is rounded, so the exponential's error grows with it.
fn reference<T: Number>(gate: Bound, up: Bound) -> Bound {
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

fn run_fused<T: Number + Float>(rig: &mut Rig, sizes: [usize; 3], placements: [Placement; 3]) -> Result<()> {
    let case = describe!("norm_swiglu {} BxNxK {sizes:?} {placements:?}", T::TYPE);
    let ([batch, n, k], [y_at, x_at, w_at]) = (sizes, placements);
    let (x, gain) = (rig.noise::<f32>(&[batch, k], x_at, 3.0)?, rig.noise::<f32>(&[k], w_at, 1.0)?);
    let deviation = (k as f64).sqrt().recip();
    let (gate, up) = (rig.noise::<T>(&[n, k], w_at, deviation)?, rig.noise::<T>(&[n, k], w_at, deviation)?);
    let mut y = rig.output::<T>(&[batch, n], y_at)?;
    gpu_kernels::norm_swiglu(
        &rig.device,
        &mut y.tensor,
        &x.tensor,
        &gain.tensor,
        EPSILON,
        &gate.tensor,
        None,
        &up.tensor,
        None,
    )?;
    y.check(&case, |row| {
        let normed: Vec<_> = rms_norm::reference(x.row(row), gain.values()).iter().map(|x| x.value).collect();
        // One sum's error is the norm's, and one the product's.
        let product = |w| {
            let (value, magnitude) = dot(&normed, w);
            Bound { value, error: 2.0 * sum_error(k) * magnitude }
        };
        (0..n).map(|column| reference::<T>(product(gate.row(column)), product(up.row(column)))).collect()
    })
}

pub fn swiglu_edges(rig: &mut Rig) -> Result<()> {
    for shape in COLUMNS.map(|columns| [3, columns]).into_iter().chain([[0, 5], [67, 48]]) {
        run::<f16>(rig, shape, 2.0, [Framed; 3])?;
        run::<bf16>(rig, shape, 2.0, [Framed; 3])?;
    }
    run::<f16>(rig, [2, 301], 200.0, [Framed; 3])
}

pub fn swiglu_views(rig: &mut Rig) -> Result<()> {
    for placements in Placement::mixes() {
        run::<f16>(rig, [7, 1031], 2.0, placements)?;
        run_fused::<f16>(rig, [3, 37, 131], placements)?;
    }
    Ok(())
}

pub fn norm_swiglu_edges(rig: &mut Rig) -> Result<()> {
    let depths = [0, 1, 17, 576, 639, 641, 1023, 1025, 2047, NORM_MATVEC_MAX].map(|k| [2, 19, k]);
    for sizes in depths.into_iter().chain([0, 1, 3, 5, 7, 9, 95, 97, 1536].map(|n| [1, n, 48])) {
        run_fused::<f16>(rig, sizes, [Framed; 3])?;
        run_fused::<bf16>(rig, sizes, [Framed; 3])?;
    }
    Ok(())
}
