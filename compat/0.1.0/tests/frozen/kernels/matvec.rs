//! A [`Layer`] for a few rows, as in decode.

use crate::test_rig::{Number, Placement};
use gpu_kernels::MATVEC_MAX;
use tile_dsl::Float;
use tile_runtime::Result;

use super::{
    layer::{EPILOGUES, Layer, Options},
    layer_norm::COLUMNS,
    rig::{Rig, describe, launch},
};

/// B, N and K.
pub type Sizes = [usize; 3];

/// Each axis in turn at its edges, with rows of up to `longest`.
pub fn edge_sizes(longest: usize) -> impl Iterator<Item = Sizes> {
    let depths = COLUMNS.into_iter().chain([576, 639, 641, 1663, 1665, 1791, 1793, 3071, 3073, 6399, 6401]);
    let depths = depths.filter(move |&k| k < longest).chain([longest]).map(|k| [2, 19, k]);
    let outputs = [0, 1, 3, 4, 5, 7, 9, 15, 17, 31, 33, 65, 95, 97, 127, 129, 191, 193].map(|n| [1, n, 48]);
    depths.chain(outputs).chain([0, 3, 4, 5, 9].map(|batch| [batch, 19, 131]))
}

fn run<Y: Number + Float, T: Number + Float, W: Number + Float>(
    rig: &mut Rig,
    sizes: Sizes,
    options: Options,
) -> Result<()> {
    let case = describe!("matvec {} from {} by {} BxNxK {sizes:?} {options:?}", Y::TYPE, T::TYPE, W::TYPE);
    let ([batch, n, k], [_, x_at, w_at]) = (sizes, options.placements);
    let x = rig.noise::<T>(&[batch, k], x_at, 1.0)?;
    let mut layer = Layer::<Y, W>::new(rig, &[batch, n], k, options, w_at)?;
    let Layer { y, w, bias, epilogue } = &mut layer;
    let bias = bias.as_ref().map(|bias| &bias.tensor);
    launch!(rig, matvec, y.tensor, [x.tensor, w.matrix.tensor] scaled by w.scales(), bias, *epilogue)?;
    layer.y.check(&case, |row| layer.reference(&rig.device, row, x.row(row), &[]))
}

pub fn edges<Y: Number + Float, T: Number + Float, W: Number + Float>(rig: &mut Rig) -> Result<()> {
    edge_sizes(MATVEC_MAX).try_for_each(|sizes| run::<Y, T, W>(rig, sizes, Options::usual::<W>()))
}

pub fn epilogues<Y: Number + Float, T: Number + Float, W: Number + Float>(rig: &mut Rig) -> Result<()> {
    for sizes in [[1, 64, 768], [3, 37, 3079]] {
        Options::endings().try_for_each(|options| run::<Y, T, W>(rig, sizes, options))?;
    }
    Ok(())
}

pub fn views<Y: Number + Float, T: Number + Float, W: Number + Float>(rig: &mut Rig) -> Result<()> {
    let usual = Options::usual::<W>();
    usual.views(&EPILOGUES).try_for_each(|options| run::<Y, T, W>(rig, [3, 37, 131], options))?;
    run::<Y, T, W>(rig, [2, 5, MATVEC_MAX], Options { placements: [Placement::Shifted; 3], ..usual })
}

pub fn model_sizes<Y: Number + Float, T: Number + Float, W: Number + Float>(rig: &mut Rig) -> Result<()> {
    let options = Options { placements: [Placement::Alone; 3], ..Options::usual::<W>() };
    let gpt2 = [[1, 768, 768], [1, 768, 3072], [4, 1600, 1600], [1, 1600, 6400]];
    let mut all = gpt2.into_iter().chain([[1, 50_257, 136], [1, 9001, 768], [1, 5003, 1600]]);
    all.try_for_each(|sizes| run::<Y, T, W>(rig, sizes, options))
}
