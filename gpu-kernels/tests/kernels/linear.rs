//! A [`Layer`] on the tensor cores, with 16-bit, 8-bit, sparse or packed weights.

use gpu_kernels::Epilogue::{Add, Gelu, Store};
use test_rig::{Number, Operand, Placement::Framed};
use tile_dsl::Float;
use tile_runtime::{Error, Result};

use crate::{
    layer::{EPILOGUES, Layer, Options},
    rig::{Rig, describe, launch},
};

/// B, M, N and K.
type Sizes = [usize; 4];

fn run<Y: Number + Float, T: Number + Float, W: Operand>(rig: &mut Rig, sizes: Sizes, options: Options) -> Result<()> {
    let case = describe!("linear {} from {} by {} BxMxNxK {sizes:?} {options:?}", Y::TYPE, T::TYPE, W::TYPE);
    let ([batch, m, n, k], [y_at, x_at, w_at]) = (sizes, options.placements);
    // A batch of one omits its axis.
    let axes = usize::from(batch == 1)..;
    let x = rig.noise::<T>(&[batch, m, k][axes.clone()], x_at, 1.0)?;
    let mut layer = Layer::<Y, W>::new(rig, &[batch, m, n][axes], k, options, Framed)?;
    let Layer { y, w, bias, epilogue } = &mut layer;
    let bias = bias.as_ref().map(|bias| &bias.tensor);
    let launched = launch!(rig, linear, y.tensor, [x.tensor, w.matrix.tensor] scaled by w.scales(), bias, *epilogue);

    if rig.twins && !(y_at.is_aligned() && x_at.is_aligned() && (W::TYPE.is_sparse() || w_at.is_aligned())) {
        assert!(matches!(launched, Err(Error::Misaligned { .. })), "{case}: got {launched:?}, wanted a refusal");
        return layer.y.check_unchanged(&case);
    }
    launched?;
    // Thirteen is prime to every tile size, so the sample reaches each place in a tile, and each tile.
    let every = if sizes.iter().product::<usize>() > 1 << 28 { 13 } else { 1 };
    layer.y.check_sample(&case, every, &|row| layer.reference(&rig.device, row, x.row(row), &[]))
}

pub fn run_both_outputs<T: Number + Float, W: Operand>(rig: &mut Rig, sizes: Sizes, options: Options) -> Result<()> {
    run::<T, T, W>(rig, sizes, options)?;
    run::<f32, T, W>(rig, sizes, options)
}

/// Each axis in turn at its edges, then a depth that goes round the copy pipeline several times.
pub fn edges<T: Number + Float, W: Operand>(rig: &mut Rig) -> Result<()> {
    let lengths =
        [0, 1, 2, 7, 15, 16, 17, 34, 47, 48, 49, 63, 64, 65, 127, 128, 129, 191, 193, 255, 256, 257, 767, 769];
    let singly = lengths.into_iter().flat_map(|length| [[1, length, 24, 40], [1, 19, length, 40], [1, 19, 24, length]]);
    let mut all = singly.chain([[1, 5, 67, 3079], [1, 131, 263, 269]]);
    all.try_for_each(|sizes| run_both_outputs::<T, W>(rig, sizes, Options::usual::<W>()))
}

pub fn epilogues<T: Number + Float, W: Operand>(rig: &mut Rig) -> Result<()> {
    for sizes in [[1, 64, 128, 64], [1, 67, 131, 73], [1, 1, 1, 1], [1, 3, 5, 0]] {
        Options::endings(rig).try_for_each(|options| run_both_outputs::<T, W>(rig, sizes, options))?;
    }
    Ok(())
}

pub fn batches<T: Number + Float, W: Operand>(rig: &mut Rig) -> Result<()> {
    for epilogue in EPILOGUES {
        for sizes in [[0, 5, 8, 8], [3, 1, 48, 48], [2, 67, 144, 48], [5, 129, 19, 70]] {
            run_both_outputs::<T, W>(rig, sizes, Options { epilogue, ..Options::usual::<W>() })?;
        }
    }
    Ok(())
}

pub fn views<T: Number + Float, W: Operand>(rig: &mut Rig) -> Result<()> {
    let mut views = Options::usual::<W>().views(&[Store, Add]);
    views.try_for_each(|options| run_both_outputs::<T, W>(rig, [2, 37, 67, 73], options))
}

/// From grids that leave multiprocessors idle to those in which each block takes several tiles, odd counts among them.
pub fn large_tiles<T: Number + Float, W: Operand>(rig: &mut Rig) -> Result<()> {
    let wide =
        [[1, 1000, 776, 200], [1, 4096, 1024, 512], [1, 1024, 3072, 136], [1, 8192, 768, 200], [3, 1409, 2311, 72]];
    let mut all = wide.into_iter().chain([[1, 64, 50_257, 72], [1, 64, 768, 3072], [1, 30, 6400, 264]]);
    all.try_for_each(|sizes| run_both_outputs::<T, W>(rig, sizes, Options::usual::<W>()))
}

pub fn large_epilogues<T: Number + Float, W: Operand>(rig: &mut Rig) -> Result<()> {
    for epilogue in [Gelu, Add] {
        let options = Options { epilogue, ..Options::usual::<W>() };
        run::<T, T, W>(rig, [1, 4099, 2045, 136], options)?;
        run::<f32, T, W>(rig, [2, 2048, 2048, 72], Options { bias: false, ..options })?;
    }
    Ok(())
}
