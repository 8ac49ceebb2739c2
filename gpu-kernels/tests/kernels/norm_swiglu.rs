//! Gated activations behind an RMSNorm and two products.

use gpu_kernels::NORM_MATVEC_MAX;
use gpu_kernels::engine::{Gating, norm_gated};
use test_rig::{Bound, Number, Placement, sum_error};
use tile_dsl::Float;
use tile_runtime::Result;

use crate::{
    layer::{Options, Weights},
    layer_norm::EPSILON,
    matvec::{Sizes, edge_sizes},
    norm_matvec::as_multiplied,
    rig::{Rig, describe},
    rms_norm, swiglu,
};

/// `scaled` says which of `gate` and `up` have scales.
fn run<T: Number + Float, W: Number + Float>(
    rig: &mut Rig,
    sizes: Sizes,
    scaled: [bool; 2],
    at: [Placement; 3],
) -> Result<()> {
    let case = describe!("norm_swiglu {} by {} BxNxK {sizes:?} scaled {scaled:?} {at:?}", T::TYPE, W::TYPE);
    let ([batch, n, k], [y_at, x_at, w_at]) = (sizes, at);
    let (x, gain) = (rig.noise::<f32>(&[batch, k], x_at, 3.0)?, rig.noise::<f32>(&[k], w_at, 1.0)?);
    let mut weights = |scaled| Weights::<W>::new(rig, [n, k], scaled, w_at, w_at);
    let (gate, up, mut y) = (weights(scaled[0])?, weights(scaled[1])?, rig.output::<T>(&[batch, n], y_at)?);
    let (device, gating, out, gates, ups) =
        (&rig.device, swiglu::GATINGS[k % 2], &mut y.tensor, &gate.matrix.tensor, &up.matrix.tensor);
    let (input, gains, gate_scales, up_scales) = (&x.tensor, &gain.tensor, gate.scales(), up.scales());
    match gating {
        Gating::Silu => {
            gpu_kernels::norm_swiglu(device, out, input, gains, EPSILON, gates, gate_scales, ups, up_scales)?
        }
        Gating::Gelu => norm_gated(device, out, input, gains, EPSILON, gates, gate_scales, ups, up_scales, gating)?,
    }
    y.check(&case, |row| {
        let normed = rms_norm::reference(x.row(row), &gain.values).into_iter().map(as_multiplied::<T, W>);
        let (values, errors): (Vec<_>, Vec<_>) = normed.map(|x| (x.value, x.error)).unzip();
        let product = |w: &Weights<W>, column| {
            let (value, magnitude) = w.dot(column, &values);
            Bound { value, error: sum_error(k) * magnitude + w.dot(column, &errors).1 }
        };
        (0..n).map(|column| swiglu::reference::<T>(gating, product(&gate, column), product(&up, column))).collect()
    })
}

pub fn edges<T: Number + Float, W: Number + Float>(rig: &mut Rig) -> Result<()> {
    let Options { scales, placements, .. } = Options::usual::<W>();
    let mut all = edge_sizes(NORM_MATVEC_MAX).chain([[1, 1536, 48]]);
    all.try_for_each(|sizes| run::<T, W>(rig, sizes, [scales; 2], placements))
}

pub fn scales<T: Number + Float, W: Number + Float>(rig: &mut Rig) -> Result<()> {
    let mut choices = [[true, true], [true, false], [false, true]].into_iter();
    choices.try_for_each(|scaled| run::<T, W>(rig, [3, 37, 131], scaled, Options::PLAIN.placements))
}

pub fn views<T: Number + Float, W: Number + Float>(rig: &mut Rig) -> Result<()> {
    Placement::mixes().try_for_each(|at| run::<T, W>(rig, [3, 37, 131], [Options::usual::<W>().scales; 2], at))
}
