//! A [`Layer`] for a few rows, with a LayerNorm or an RMSNorm in front.

use crate::test_rig::{Bound, Number, Placement};
use gpu_kernels::NORM_MATVEC_MAX;
use tile_dsl::Float;
use tile_runtime::Result;

use super::{
    layer::{EPILOGUES, Layer, Options},
    layer_norm::{self, EPSILON},
    matvec::{Sizes, edge_sizes},
    rig::{Rig, describe},
    rms_norm,
};

#[derive(Clone, Copy, Debug)]
struct Norm {
    /// Of the rows that it is given.
    mean: f64,
    /// Without one, it is an RMSNorm.
    has_shift: bool,
}

const LAYER_NORM: Norm = Norm { mean: 0.5, has_shift: true };

/// A normalised element, as it meets weights of `W`.
pub fn as_multiplied<T: Float, W: Float>(x: Bound) -> Bound {
    if size_of::<W>() == 1 { x.held_as::<T>() } else { x }
}

fn run<T: Number + Float, W: Number + Float>(rig: &mut Rig, sizes: Sizes, norm: Norm, options: Options) -> Result<()> {
    let case = describe!("norm_matvec {} by {} BxNxK {sizes:?} {norm:?} {options:?}", T::TYPE, W::TYPE);
    let ([batch, n, k], [_, x_at, w_at]) = (sizes, options.placements);
    let values = rig.normal(&[batch, k], norm.mean, 2.0);
    let (x, gain) = (rig.input::<f32>(&[batch, k], x_at, &values)?, rig.noise::<f32>(&[k], w_at, 1.0)?);
    let shift = norm.has_shift.then(|| rig.noise::<f32>(&[k], w_at, 1.0)).transpose()?;
    let mut layer = Layer::<T, W>::new(rig, &[batch, n], k, options, w_at)?;
    let Layer { y, w, bias, epilogue } = &mut layer;
    gpu_kernels::norm_matvec(
        &rig.device,
        &mut y.tensor,
        &x.tensor,
        &gain.tensor,
        shift.as_ref().map(|shift| &shift.tensor),
        EPSILON,
        &w.matrix.tensor,
        w.scales(),
        bias.as_ref().map(|bias| &bias.tensor),
        *epilogue,
    )?;
    layer.y.check(&case, |row| {
        let normed = match &shift {
            Some(shift) => layer_norm::reference(x.row(row), &gain.values, &shift.values),
            None => rms_norm::reference(x.row(row), &gain.values),
        };
        let (values, errors): (Vec<_>, Vec<_>) =
            normed.iter().map(|x| as_multiplied::<T, W>(*x)).map(|x| (x.value, x.error)).unzip();
        layer.reference(&rig.device, row, &values, &errors)
    })
}

pub fn edges<T: Number + Float, W: Number + Float>(rig: &mut Rig) -> Result<()> {
    edge_sizes(NORM_MATVEC_MAX).try_for_each(|sizes| run::<T, W>(rig, sizes, LAYER_NORM, Options::usual::<W>()))
}

pub fn epilogues<T: Number + Float, W: Number + Float>(rig: &mut Rig) -> Result<()> {
    for sizes in [[1, 64, 768], [3, 37, 131]] {
        Options::endings().try_for_each(|options| run::<T, W>(rig, sizes, LAYER_NORM, options))?;
    }
    Ok(())
}

pub fn views<T: Number + Float, W: Number + Float>(rig: &mut Rig) -> Result<()> {
    let usual = Options::usual::<W>();
    usual.views(&EPILOGUES).try_for_each(|options| run::<T, W>(rig, [3, 37, 131], LAYER_NORM, options))?;
    run::<T, W>(rig, [2, 5, NORM_MATVEC_MAX], LAYER_NORM, Options { placements: [Placement::Shifted; 3], ..usual })
}

pub fn large_mean<T: Number + Float, W: Number + Float>(rig: &mut Rig) -> Result<()> {
    let mut norms = [10.0, 3000.0].into_iter().map(|mean| Norm { mean, ..LAYER_NORM });
    norms.try_for_each(|norm| run::<T, W>(rig, [3, 19, 17], norm, Options::usual::<W>()))
}

pub fn without_a_shift<T: Number + Float, W: Number + Float>(rig: &mut Rig) -> Result<()> {
    let (norm, options) = (Norm { mean: 1.0, has_shift: false }, Options::usual::<W>());
    [1, 17, 576, 769, NORM_MATVEC_MAX].into_iter().try_for_each(|k| run::<T, W>(rig, [2, 37, k], norm, options))
}

pub fn model_sizes<T: Number + Float, W: Number + Float>(rig: &mut Rig) -> Result<()> {
    let options = Options { placements: [Placement::Alone; 3], ..Options::usual::<W>() };
    let mut all = [[1, 2304, 768], [4, 3072, 768], [1, 6400, 1600]].into_iter();
    all.try_for_each(|sizes| run::<T, W>(rig, sizes, LAYER_NORM, options))
}
