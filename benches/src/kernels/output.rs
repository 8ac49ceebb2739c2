//! Checks a sample of a kernel's output against its problem.

use std::ops::Range;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use tile_dsl::bf16;
use tile_runtime::{Error, Tensor};

use super::problem::Problem;

/// The check looks at this many bands of rows, from the first to the last, and compares `SAMPLES` outputs in each.
const BANDS: usize = 8;
const BAND_ROWS: usize = 131;
const SAMPLES: usize = 128;
/// On the error's norm over the reference's. Rounding to bf16 costs 1.7e-3, and attention rounds its weights as well.
const TOLERANCE: f64 = 4e-3;
/// No sum of fewer than 2^17 products of bytes reaches it.
const UNWRITTEN: i32 = i32::MIN;

/// A matrix of results.
pub enum Output {
    Rounded(Tensor<bf16>),
    Single(Tensor<f32>),
    Exact(Tensor<i32>),
}

impl Output {
    /// Fails unless `run` writes the answer to `problem` here.
    pub fn check(&self, problem: &Problem, run: impl FnOnce() -> Result<(), Error>) -> Result<()> {
        let [rows, columns] = problem.output_shape;
        let height = BAND_ROWS.min(rows);
        let bands = (0..BANDS).map(|band| (rows - height) * band / (BANDS - 1)).map(|first| first..first + height);
        bands.clone().try_for_each(|band| self.poison(band, height * columns))?;
        run()?;

        let mut pairs: Vec<(f64, f64)> = Vec::new();
        for band in bands {
            let values = self.read(band.clone())?;
            ensure!(values.iter().all(|value| value.is_finite()), "rows {band:?} hold a NaN, or were not written");
            pairs.par_extend((0..SAMPLES).into_par_iter().map(|_| {
                let index = rand::random_range(0..values.len());
                (values[index], problem.expected(band.start + index / columns, index % columns))
            }));
        }
        let error: f64 = pairs.iter().map(|(value, expected)| (value - expected).powi(2)).sum();
        let relative = (error / pairs.iter().map(|(_, expected)| expected.powi(2)).sum::<f64>()).sqrt();
        let allowed = if matches!(self, Self::Exact(_)) { 0.0 } else { TOLERANCE };
        ensure!(relative <= allowed, "the result is off by {relative:.1e} of its norm");
        Ok(())
    }

    fn poison(&self, band: Range<usize>, count: usize) -> Result<(), Error> {
        match self {
            Self::Rounded(matrix) => matrix.slice(0, band)?.write(&vec![bf16::NAN; count]),
            Self::Single(matrix) => matrix.slice(0, band)?.write(&vec![f32::NAN; count]),
            Self::Exact(matrix) => matrix.slice(0, band)?.write(&vec![UNWRITTEN; count]),
        }
    }

    /// Poison reads as NaN.
    fn read(&self, band: Range<usize>) -> Result<Vec<f64>, Error> {
        let number = |sum: i32| if sum == UNWRITTEN { f64::NAN } else { sum.into() };
        Ok(match self {
            Self::Rounded(matrix) => matrix.slice(0, band)?.to_vec()?.into_iter().map(bf16::to_f64).collect(),
            Self::Single(matrix) => matrix.slice(0, band)?.to_vec()?.into_iter().map(f64::from).collect(),
            Self::Exact(matrix) => matrix.slice(0, band)?.to_vec()?.into_iter().map(number).collect(),
        })
    }
}

impl From<Tensor<bf16>> for Output {
    fn from(matrix: Tensor<bf16>) -> Self {
        Self::Rounded(matrix)
    }
}

impl From<Tensor<f32>> for Output {
    fn from(matrix: Tensor<f32>) -> Self {
        Self::Single(matrix)
    }
}

impl From<Tensor<i32>> for Output {
    fn from(matrix: Tensor<i32>) -> Self {
        Self::Exact(matrix)
    }
}
