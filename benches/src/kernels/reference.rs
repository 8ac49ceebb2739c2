//! Random inputs for each kernel, and any one of its outputs worked out plainly in f64.

use rand::seq::SliceRandom;
use tile_dsl::bf16;

use crate::case::KernelWork;
use crate::random::{Noise, normal};

pub const EPSILON: f32 = 1e-5;

/// Every tensor is a matrix here: attention's have a row for each position of each head.
pub struct Problem {
    pub work: KernelWork,
    pub inputs: Vec<Matrix>,
    /// Gains and biases.
    pub parameters: Vec<Vec<f32>>,
    /// The rows to gather, or each row's target.
    pub indices: Vec<i32>,
    pub output_shape: [usize; 2],
}

pub struct Matrix {
    pub shape: [usize; 2],
    noise: Noise,
}

impl Matrix {
    fn random(shape: [usize; 2], deviation: f32) -> Self {
        Self { shape, noise: Noise::new(deviation) }
    }

    /// `count` rows from `first`, which together must fit a period of the noise.
    pub fn rows(&self, first: usize, count: usize) -> &[bf16] {
        self.noise.window(first * self.shape[1], count * self.shape[1])
    }

    fn row(&self, row: usize) -> impl Iterator<Item = f64> {
        self.rows(row, 1).iter().map(|value| value.to_f64())
    }

    fn at(&self, row: usize, column: usize) -> f64 {
        self.rows(row, 1)[column].to_f64()
    }
}

impl Problem {
    pub fn random(work: KernelWork) -> Self {
        let product = |m, n, k: usize| {
            (vec![Matrix::random([m, k], 1.0), Matrix::random([n, k], (k as f32).sqrt().recip())], [m, n])
        };
        let alike = |count, shape| ((0..count).map(|_| Matrix::random(shape, 1.0)).collect(), shape);
        let (inputs, output_shape) = match work {
            KernelWork::Linear { m, n, k } | KernelWork::LinearGelu { m, n, k } => product(m, n, k),
            KernelWork::Matvec { n, k } => product(1, n, k),
            KernelWork::Attention { batch, heads, length, width } => alike(3, [batch * heads * length, width]),
            KernelWork::LayerNorm { rows, columns }
            | KernelWork::Gelu { rows, columns }
            | KernelWork::Gather { rows, columns }
            | KernelWork::Softmax { rows, columns } => alike(1, [rows, columns]),
            KernelWork::Transpose { rows, columns } => (vec![Matrix::random([rows, columns], 1.0)], [columns, rows]),
            KernelWork::CrossEntropy { rows, columns } => (vec![Matrix::random([rows, columns], 1.0)], [1, rows]),
        };
        let parameters = match work {
            KernelWork::LinearGelu { n, .. } => vec![normal(n, 1.0)],
            KernelWork::LayerNorm { columns, .. } => vec![normal(columns, 1.0), normal(columns, 1.0)],
            _ => Vec::new(),
        };
        // A gather reads each row once, so that L2 spares it none of the traffic that its cost counts.
        let mut indices: Vec<i32> = match work {
            KernelWork::Gather { rows, .. } => (0..rows as i32).collect(),
            KernelWork::CrossEntropy { rows, columns } => {
                (0..rows).map(|_| rand::random_range(0..columns as i32)).collect()
            }
            _ => Vec::new(),
        };
        indices.shuffle(&mut rand::rng());
        Self { work, inputs, parameters, indices, output_shape }
    }

    pub fn expected(&self, row: usize, column: usize) -> f64 {
        let x = &self.inputs[0];
        let parameter = |which: usize| f64::from(self.parameters[which][column]);
        let product = |other_row| x.row(row).zip(self.inputs[1].row(other_row)).map(|(a, b)| a * b).sum::<f64>();
        match self.work {
            KernelWork::Linear { .. } | KernelWork::Matvec { .. } => product(column),
            KernelWork::LinearGelu { .. } => gelu(product(column) + parameter(0)),
            KernelWork::Gelu { .. } => gelu(x.at(row, column)),
            KernelWork::Softmax { .. } => x.at(row, column).exp() / x.row(row).map(f64::exp).sum::<f64>(),
            KernelWork::Transpose { .. } => x.at(column, row),
            KernelWork::Gather { .. } => x.at(self.indices[row] as usize, column),
            KernelWork::CrossEntropy { .. } => {
                x.row(column).map(f64::exp).sum::<f64>().ln() - x.at(column, self.indices[column] as usize)
            }
            KernelWork::LayerNorm { columns, .. } => {
                let mean = x.row(row).sum::<f64>() / columns as f64;
                let variance = x.row(row).map(|value| (value - mean).powi(2)).sum::<f64>() / columns as f64;
                (x.at(row, column) - mean) / (variance + f64::from(EPSILON)).sqrt() * parameter(0) + parameter(1)
            }
            KernelWork::Attention { length, width, .. } => {
                let (mut sum, mut total) = (0.0, 0.0);
                for key in row - row % length..=row {
                    let weight = (product(key) / (width as f64).sqrt()).exp();
                    sum += weight * self.inputs[2].at(key, column);
                    total += weight;
                }
                sum / total
            }
        }
    }
}

fn gelu(x: f64) -> f64 {
    0.5 * x * (1.0 + (std::f64::consts::FRAC_2_PI.sqrt() * (x + 0.044_715 * x.powi(3))).tanh())
}
