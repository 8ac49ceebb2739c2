//! Decode's products: `linear` for a few rows, with or without a LayerNorm in front.

use gpu_kernels::{MATVEC_MAX, NORM_MATVEC_MAX};
use half::{bf16, f16};
use tile_dsl::Float;
use tile_runtime::{Error, Result};

use crate::{
    array::Placement,
    bound::Number,
    layer_norm::{self, COLUMNS, EPSILON},
    linear::{EPILOGUES, Layer, Options},
    rig::{Rig, describe, launch},
};

const OUTPUTS: [usize; 16] = [0, 1, 3, 4, 5, 7, 9, 15, 17, 31, 33, 65, 127, 129, 191, 193];

fn run<Y: Number + Float, T: Number + Float>(rig: &mut Rig, sizes: [usize; 3], options: Options) -> Result<()> {
    let case = describe!("matvec {} from {} BxNxK {sizes:?} {options:?}", Y::TYPE, T::TYPE);
    let ([batch, n, k], [_, x_at, w_at]) = (sizes, options.placements);
    let x = rig.noise::<T>(&[batch, k], x_at, 1.0)?;
    let mut layer = Layer::<Y, T>::new(rig, &[batch, n], k, options, w_at)?;
    let Layer { y, w, bias, epilogue } = &mut layer;
    let bias = bias.as_ref().map(|bias| &bias.tensor);
    launch!(rig, matvec, y.tensor, [x.tensor, w.tensor][None], bias, *epilogue)?;
    layer.y.check(&case, |row| layer.reference(&rig.device, row, x.row(row), &[]))
}

fn run_all_types(rig: &mut Rig, sizes: [usize; 3], options: Options) -> Result<()> {
    run::<f32, f16>(rig, sizes, options)?;
    run::<f32, bf16>(rig, sizes, options)?;
    run::<bf16, bf16>(rig, sizes, options)
}

fn run_normed<T: Number + Float>(rig: &mut Rig, sizes: [usize; 3], mean: f64, options: Options) -> Result<()> {
    let case = describe!("norm_matvec {} BxNxK {sizes:?} around {mean} {options:?}", T::TYPE);
    let ([batch, n, k], [_, x_at, w_at]) = (sizes, options.placements);
    let values = rig.normal(&[batch, k], mean, 2.0);
    let x = rig.input::<f32>(&[batch, k], x_at, &values)?;
    let (gain, shift) = (rig.noise::<f32>(&[k], w_at, 1.0)?, rig.noise::<f32>(&[k], w_at, 1.0)?);
    let mut layer = Layer::<T, T>::new(rig, &[batch, n], k, options, w_at)?;
    let Layer { y, w, bias, epilogue } = &mut layer;
    let (y, bias) = (&mut y.tensor, bias.as_ref().map(|bias| &bias.tensor));
    gpu_kernels::norm_matvec(
        &rig.device,
        y,
        &x.tensor,
        &gain.tensor,
        Some(&shift.tensor),
        EPSILON,
        &w.tensor,
        None,
        bias,
        *epilogue,
    )?;
    layer.y.check(&case, |row| {
        // The normalised row may be rounded to `T`, as it is between the two separate kernels.
        let normed = layer_norm::reference(x.row(row), gain.values(), shift.values());
        let (values, errors): (Vec<_>, Vec<_>) = normed.iter().map(|x| (x.value, x.rounded::<T>().error)).unzip();
        layer.reference(&rig.device, row, &values, &errors)
    })
}

fn run_normed_all_types(rig: &mut Rig, sizes: [usize; 3], mean: f64, options: Options) -> Result<()> {
    run_normed::<f16>(rig, sizes, mean, options)?;
    run_normed::<bf16>(rig, sizes, mean, options)
}

/// Each axis in turn at its edges, with rows of up to `longest`.
fn edges(longest: usize) -> impl Iterator<Item = [usize; 3]> {
    let depths = COLUMNS.into_iter().chain([1663, 1665, 1791, 1793, 3071, 3073, 6399, 6401]);
    let depths = depths.filter(move |&k| k < longest).chain([longest]).map(|k| [2, 19, k]);
    depths.chain(OUTPUTS.map(|n| [1, n, 48])).chain([0, 3, 4, 5, 9].map(|batch| [batch, 19, 131]))
}

fn views() -> impl Iterator<Item = Options> {
    let with_each_epilogue = |placements| EPILOGUES.map(|epilogue| Options { placements, epilogue, ..Options::PLAIN });
    Placement::mixes().flat_map(with_each_epilogue)
}

pub fn matvec_edges(rig: &mut Rig) -> Result<()> {
    edges(MATVEC_MAX).try_for_each(|sizes| run_all_types(rig, sizes, Options::PLAIN))
}

pub fn matvec_epilogues(rig: &mut Rig) -> Result<()> {
    for sizes in [[1, 64, 768], [3, 37, 3079]] {
        Options::endings().try_for_each(|options| run_all_types(rig, sizes, options))?;
    }
    Ok(())
}

pub fn matvec_views(rig: &mut Rig) -> Result<()> {
    views().try_for_each(|options| run_all_types(rig, [3, 37, 131], options))?;
    run_all_types(rig, [2, 5, MATVEC_MAX], Options { placements: [Placement::Shifted; 3], ..Options::PLAIN })
}

pub fn matvec_refuses_long_rows(rig: &mut Rig) -> Result<()> {
    let plain = run::<f32, f16>(rig, [1, 2, MATVEC_MAX + 1], Options::PLAIN);
    assert!(matches!(plain, Err(Error::TileTooSmall { largest: MATVEC_MAX, .. })), "{plain:?}");
    let normed = run_normed::<f16>(rig, [1, 2, NORM_MATVEC_MAX + 1], 0.0, Options::PLAIN);
    assert!(matches!(normed, Err(Error::TileTooSmall { largest: NORM_MATVEC_MAX, .. })), "{normed:?}");
    Ok(())
}

pub fn norm_matvec_edges(rig: &mut Rig) -> Result<()> {
    edges(NORM_MATVEC_MAX).try_for_each(|sizes| run_normed_all_types(rig, sizes, 0.5, Options::PLAIN))
}

pub fn norm_matvec_epilogues(rig: &mut Rig) -> Result<()> {
    for sizes in [[1, 64, 768], [3, 37, 131]] {
        Options::endings().try_for_each(|options| run_normed_all_types(rig, sizes, 0.5, options))?;
    }
    Ok(())
}

pub fn norm_matvec_views(rig: &mut Rig) -> Result<()> {
    views().try_for_each(|options| run_normed_all_types(rig, [3, 37, 131], 0.5, options))?;
    let shifted = Options { placements: [Placement::Shifted; 3], ..Options::PLAIN };
    run_normed_all_types(rig, [2, 5, NORM_MATVEC_MAX], 0.5, shifted)
}

pub fn norm_matvec_large_mean(rig: &mut Rig) -> Result<()> {
    run_normed_all_types(rig, [3, 19, 17], 10.0, Options::PLAIN)?;
    run_normed_all_types(rig, [3, 19, 17], 3000.0, Options::PLAIN)
}

pub fn matvec_model_sizes(rig: &mut Rig) -> Result<()> {
    let options = Options { placements: [Placement::Alone; 3], ..Options::PLAIN };
    for sizes in [[1, 768, 768], [1, 768, 3072], [4, 1600, 1600], [1, 1600, 6400], [1, 50_257, 136], [1, 9001, 768]] {
        run::<f32, f16>(rig, sizes, options)?;
    }
    run::<bf16, bf16>(rig, [1, 5003, 1600], options)?;
    [[1, 2304, 768], [4, 3072, 768], [1, 6400, 1600]]
        .into_iter()
        .try_for_each(|sizes| run_normed::<f16>(rig, sizes, 0.5, options))
}
