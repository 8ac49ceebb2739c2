//! Checks and times one kernel, in the DSL or handwritten.

mod reference;

use std::ops::Range;

use anyhow::{Result, ensure};
use gpu_kernels::{Epilogue, handwritten};
use rayon::prelude::*;
use tile_dsl::bf16;
use tile_runtime::{Device, Tensor};

use self::reference::{Matrix, Problem};
use crate::case::{KernelWork, Work};
use crate::random::Noise;
use crate::timing::{Method, Timing};

/// The check looks at this many bands of rows, from the first to the last, and compares `SAMPLES` outputs in each.
const BANDS: usize = 8;
const BAND_ROWS: usize = 131;
const SAMPLES: usize = 128;
/// On the error's norm over the reference's. Rounding to bf16 costs 1.7e-3, and attention rounds its weights as well.
const TOLERANCE: f64 = 4e-3;

/// Which of a kernel's two implementations runs.
#[derive(Clone, Copy)]
pub enum Side {
    Dsl,
    Handwritten,
}

/// A problem on a device, in as many copies as the method rotates.
pub struct KernelBench {
    device: Device,
    method: Method,
    problem: Problem,
    parameters: Vec<Tensor<f32>>,
    indices: Tensor<i32>,
    sets: Vec<Set>,
    /// The first set's output, as a matrix.
    checked: Tensor<bf16>,
}

struct Set {
    inputs: Vec<Tensor<bf16>>,
    output: Tensor<bf16>,
}

impl KernelBench {
    pub fn new(device: &Device, work: KernelWork) -> Result<Self> {
        let (method, problem) = (Method::new(device, &Work::Kernel(work)), Problem::random(work));
        let checked = device.zeros(&problem.output_shape)?;
        let shaped = |matrix: Tensor<bf16>| match work {
            KernelWork::Attention { batch, heads, length, .. } => {
                matrix.split(0, [batch * heads, length])?.split(0, [batch, heads])
            }
            _ => Ok(matrix),
        };
        let set = |index| {
            let inputs = problem.inputs.iter().map(|input| shaped(upload(device, input)?)).collect::<Result<_, _>>()?;
            let output = if index == 0 { checked.clone() } else { device.zeros(&problem.output_shape)? };
            Ok(Set { inputs, output: shaped(output)? })
        };
        let sets = (0..method.sets).map(set).collect::<Result<_>>()?;
        let parameters = problem.parameters.iter().map(|values| device.tensor(&[values.len()], values));
        let parameters = parameters.collect::<Result<_, _>>()?;
        let indices = device.tensor(&[problem.indices.len()], &problem.indices)?;
        Ok(Self { device: device.clone(), method, problem, parameters, indices, sets, checked })
    }

    /// Checks the result of the very graph that it then times.
    pub fn measure(&mut self, side: Side) -> Result<Timing> {
        let (device, method) = (self.device.clone(), self.method);
        let graph = device.capture(|| (0..method.launches).try_for_each(|turn| self.launch(side, turn)))?;
        for band in self.bands() {
            let poison = vec![bf16::NAN; band.len() * self.problem.output_shape[1]];
            self.checked.slice(0, band)?.write(&poison)?;
        }
        graph.replay()?;
        self.check()?;
        method.time(|| Ok(device.time(&graph)?))
    }

    fn launch(&mut self, side: Side, turn: usize) -> Result<(), tile_runtime::Error> {
        let Set { inputs, output } = &mut self.sets[turn % self.method.sets];
        let (x, bias) = (&inputs[0], self.parameters.last());
        macro_rules! call {
            ($kernel:ident($($argument:expr),* $(; $($after_scales:expr),+)?)) => {
                match side {
                    Side::Dsl => gpu_kernels::$kernel(&self.device, output, $($argument,)* $(None, $($after_scales),+)?),
                    Side::Handwritten => handwritten::$kernel(&self.device, output, $($argument,)* $($($after_scales),+)?),
                }
            };
        }
        match self.problem.work {
            KernelWork::Linear { .. } => call!(linear(x, &inputs[1]; None, Epilogue::Store)),
            KernelWork::LinearGelu { .. } => call!(linear(x, &inputs[1]; bias, Epilogue::Gelu)),
            KernelWork::Attention { width, .. } => {
                call!(attention(x, &inputs[1], &inputs[2], None, (width as f32).sqrt().recip()))
            }
            KernelWork::LayerNorm { .. } => {
                call!(layer_norm(x, &self.parameters[0], &self.parameters[1], reference::EPSILON))
            }
            KernelWork::Gelu { .. } => call!(gelu(x)),
            KernelWork::Softmax { .. } => call!(softmax(x)),
            KernelWork::Matvec { .. } => call!(matvec(x, &inputs[1]; None, Epilogue::Store)),
            KernelWork::Transpose { .. } => example_kernels::transpose(&self.device, output, x),
            KernelWork::Gather { .. } => example_kernels::gather_rows(&self.device, output, x, &self.indices),
            KernelWork::CrossEntropy { .. } => {
                example_kernels::cross_entropy(&self.device, &mut output.select(0, 0)?, x, &self.indices)
            }
        }
    }

    fn bands(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let rows = self.problem.output_shape[0];
        let height = BAND_ROWS.min(rows);
        (0..BANDS).map(move |band| (rows - height) * band / (BANDS - 1)).map(move |first| first..first + height)
    }

    fn check(&self) -> Result<()> {
        let (problem, columns) = (&self.problem, self.problem.output_shape[1]);
        let mut pairs: Vec<(f64, f64)> = Vec::new();
        for band in self.bands() {
            let output = self.checked.slice(0, band.clone())?.to_vec()?;
            ensure!(output.iter().all(|value| value.is_finite()), "rows {band:?} hold a NaN, or were not written");
            pairs.par_extend((0..SAMPLES).into_par_iter().map(|_| {
                let index = rand::random_range(0..output.len());
                (output[index].to_f64(), problem.expected(band.start + index / columns, index % columns))
            }));
        }
        let error: f64 = pairs.iter().map(|(value, expected)| (value - expected).powi(2)).sum();
        let relative = (error / pairs.iter().map(|(_, expected)| expected.powi(2)).sum::<f64>()).sqrt();
        ensure!(relative < TOLERANCE, "the result is off by {relative:.1e} of its norm");
        Ok(())
    }
}

fn upload(device: &Device, matrix: &Matrix) -> Result<Tensor<bf16>, tile_runtime::Error> {
    let ([rows, columns], tensor) = (matrix.shape, device.zeros(&matrix.shape)?);
    let step = Noise::PERIOD / columns;
    for first in (0..rows).step_by(step) {
        let count = step.min(rows - first);
        tensor.slice(0, first..first + count)?.write(matrix.rows(first, count))?;
    }
    Ok(tensor)
}
