//! `r = x w^T + bias`, then `y = r`, `y = gelu(r)` or `y += r`.

use gpu_kernels::Epilogue;
use half::{bf16, f16};
use tile_dsl::Float;
use tile_runtime::{Device, Error, Result};

use crate::{
    array::{Array, Placement, Placement::Framed},
    bound::{Bound, Number, dot, sum_error},
    gelu,
    rig::{Rig, describe, launch},
};

pub const EPILOGUES: [Epilogue; 3] = [Epilogue::Store, Epilogue::Gelu, Epilogue::Add];

/// Everything about a product but its sizes and types.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub bias: bool,
    pub epilogue: Epilogue,
    /// Of `y`, `x` and `w`.
    pub placements: [Placement; 3],
}

impl Options {
    pub const PLAIN: Self = Self { bias: true, epilogue: Epilogue::Store, placements: [Framed; 3] };

    /// Each epilogue, with a bias and without.
    pub fn endings() -> impl Iterator<Item = Self> {
        EPILOGUES.into_iter().flat_map(|epilogue| [true, false].map(|bias| Self { bias, epilogue, ..Self::PLAIN }))
    }
}

/// The arrays of a product other than its left operand, which the kernels that share this reference make differently.
pub struct Layer<Y, T> {
    pub y: Array<Y>,
    pub w: Array<T>,
    pub bias: Option<Array<f32>>,
    pub epilogue: Epilogue,
}

impl<Y: Number, T: Number> Layer<Y, T> {
    pub fn new(rig: &mut Rig, y_shape: &[usize], depth: usize, options: Options, bias_at: Placement) -> Result<Self> {
        let Options { bias, epilogue, placements: [y_at, _, w_at] } = options;
        let columns = y_shape[y_shape.len() - 1];
        let y = match epilogue {
            Epilogue::Add => {
                let residual = rig.normal(y_shape, 0.0, 1.0);
                rig.state(y_shape, y_at, &residual)?
            }
            _ => rig.output(y_shape, y_at)?,
        };
        let w = rig.noise(&[columns, depth], w_at, (depth as f64).sqrt().recip())?;
        let bias = bias.then(|| rig.noise(&[columns], bias_at, 1.0)).transpose()?;
        Ok(Self { y, w, bias, epilogue })
    }

    /// One row of `y`, from a row of `x` whose elements may be off by `x_errors`, if that is not empty.
    pub fn reference(&self, device: &Device, row: usize, x: &[f64], x_errors: &[f64]) -> Vec<Bound> {
        let element = |(column, &before): (usize, &f64)| {
            let (w, bias) = (self.w.row(column), self.bias.as_ref().map_or(0.0, |bias| bias.values()[column]));
            let (sum, magnitude) = dot(x, w);
            let r =
                Bound { value: sum + bias, error: sum_error(x.len()) * (magnitude + bias.abs()) + dot(x_errors, w).1 };
            match self.epilogue {
                Epilogue::Store => r,
                Epilogue::Gelu => gelu::reference::<Y>(device, r),
                // The GPU adds in memory, to which it sends `r` as a `Y`.
                Epilogue::Add => Bound { value: before + r.value, error: r.rounded::<Y>().error },
                other => panic!("no reference for {other:?}"),
            }
        };
        self.y.row(row).iter().enumerate().map(element).map(Bound::rounded::<Y>).collect()
    }
}

fn run<Y: Number + Float, T: Number + Float>(rig: &mut Rig, sizes: [usize; 4], options: Options) -> Result<()> {
    let case = describe!("linear {} from {} BxMxNxK {sizes:?} {options:?}", Y::TYPE, T::TYPE);
    let [batch, m, n, k] = sizes;
    // A batch of one omits its axis.
    let axes = usize::from(batch == 1)..;
    let x = rig.noise::<T>(&[batch, m, k][axes.clone()], options.placements[1], 1.0)?;
    let mut layer = Layer::<Y, T>::new(rig, &[batch, m, n][axes], k, options, Framed)?;
    let Layer { y, w, bias, epilogue } = &mut layer;
    let bias = bias.as_ref().map(|bias| &bias.tensor);
    let launched = launch!(rig, linear, y.tensor, [x.tensor, w.tensor][None], bias, *epilogue);

    if rig.device.is_gpu() && !options.placements.iter().all(|placement| placement.is_aligned()) {
        assert!(matches!(launched, Err(Error::Misaligned { .. })), "{case}: got {launched:?}, wanted a refusal");
        return layer.y.check_unchanged(&case);
    }
    launched?;
    // Thirteen is prime to every tile size, so the sample reaches each place in a tile, and each tile.
    let every = if sizes.iter().product::<usize>() > 1 << 28 { 13 } else { 1 };
    layer.y.check_sample(&case, every, |row| layer.reference(&rig.device, row, x.row(row), &[]))
}

fn run_all_types(rig: &mut Rig, sizes: [usize; 4], options: Options) -> Result<()> {
    run::<f16, f16>(rig, sizes, options)?;
    run::<f32, f16>(rig, sizes, options)?;
    run::<bf16, bf16>(rig, sizes, options)?;
    run::<f32, bf16>(rig, sizes, options)
}

pub fn linear_edges(rig: &mut Rig) -> Result<()> {
    for length in [0, 1, 7, 15, 16, 17, 47, 48, 49, 63, 64, 65, 127, 128, 129, 191, 193, 255, 256, 257, 767, 769] {
        for sizes in [[1, length, 24, 40], [1, 19, length, 40], [1, 19, 24, length]] {
            run_all_types(rig, sizes, Options::PLAIN)?;
        }
    }
    // Deep enough to go round the copy pipeline several times.
    run_all_types(rig, [1, 5, 67, 3079], Options::PLAIN)?;
    run_all_types(rig, [1, 131, 263, 269], Options::PLAIN)
}

pub fn linear_epilogues(rig: &mut Rig) -> Result<()> {
    for options in Options::endings() {
        for sizes in [[1, 64, 128, 64], [1, 67, 131, 73], [1, 1, 1, 1], [1, 3, 5, 0]] {
            run_all_types(rig, sizes, options)?;
        }
    }
    Ok(())
}

pub fn linear_batches(rig: &mut Rig) -> Result<()> {
    for epilogue in EPILOGUES {
        for sizes in [[0, 5, 8, 8], [3, 1, 48, 48], [2, 67, 144, 48], [5, 129, 19, 70]] {
            run_all_types(rig, sizes, Options { epilogue, ..Options::PLAIN })?;
        }
    }
    Ok(())
}

pub fn linear_views(rig: &mut Rig) -> Result<()> {
    for placements in Placement::mixes() {
        for epilogue in [Epilogue::Store, Epilogue::Add] {
            run_all_types(rig, [2, 37, 67, 73], Options { placements, epilogue, ..Options::PLAIN })?;
        }
    }
    Ok(())
}

/// From grids that leave multiprocessors idle to those in which each block takes several tiles, odd counts among them.
pub fn linear_large_tiles(rig: &mut Rig) -> Result<()> {
    run_all_types(rig, [1, 1000, 776, 200], Options::PLAIN)?;
    run_all_types(rig, [1, 4096, 1024, 512], Options::PLAIN)?;
    for sizes in
        [[1, 1024, 3072, 136], [1, 8192, 768, 200], [3, 1409, 2311, 72], [1, 64, 50_257, 72], [1, 64, 768, 3072]]
    {
        run::<f16, f16>(rig, sizes, Options::PLAIN)?;
        run::<f32, bf16>(rig, sizes, Options::PLAIN)?;
        run::<bf16, bf16>(rig, sizes, Options::PLAIN)?;
    }
    Ok(())
}

pub fn linear_large_epilogues(rig: &mut Rig) -> Result<()> {
    for epilogue in [Epilogue::Gelu, Epilogue::Add] {
        run::<bf16, bf16>(rig, [1, 4099, 2045, 136], Options { epilogue, ..Options::PLAIN })?;
        run::<f32, f16>(rig, [2, 2048, 2048, 72], Options { epilogue, bias: false, ..Options::PLAIN })?;
    }
    Ok(())
}
