//! Random inputs for each kernel, and any one of its outputs worked out plainly in f64.

use rand::seq::SliceRandom;
use tile_dsl::{Float, bf16, e4m3};
use tile_runtime::{Device, Error, Tensor};

use crate::random::{Matrix, normal};
use crate::work::{BLOCK, Heads, KernelWork, Product, Rows, blocks_meet};

pub const EPSILON: f32 = 1e-5;

/// Every input and output is a matrix here: attention's have a row for each position of each head.
pub struct Problem {
    pub work: KernelWork,
    pub inputs: Vec<Matrix>,
    /// Gains and biases.
    pub parameters: Vec<Vec<f32>>,
    /// The rows to gather, each row's target, or the table of blocks.
    pub indices: Vec<i32>,
    pub indices_shape: Vec<usize>,
    pub output_shape: [usize; 2],
}

impl Problem {
    pub fn random(work: KernelWork) -> Self {
        let (inputs, output_shape) = inputs(work);
        let parameters = match work {
            KernelWork::LinearGelu(Product { n, .. }) => vec![normal(n, 1.0)],
            KernelWork::LayerNorm(Rows { columns, .. }) => vec![normal(columns, 1.0), normal(columns, 1.0)],
            _ => Vec::new(),
        };
        let (indices, indices_shape) = indices(work);
        Self { work, inputs, parameters, indices, indices_shape, output_shape }
    }

    pub fn upload<T: Float, const INPUTS: usize>(&self, device: &Device) -> Result<[Tensor<T>; INPUTS], Error> {
        let inputs: Vec<_> = self.inputs.iter().map(|input| input.upload(device)).collect::<Result<_, _>>()?;
        Ok(inputs.try_into().expect("a problem has as many inputs as its kernel"))
    }

    pub fn expected(&self, row: usize, column: usize) -> f64 {
        let values = |input: usize, row| self.inputs[input].row(row).iter().map(|value| value.to_f64());
        let at = |input: usize, row, column: usize| self.inputs[input].row(row)[column].to_f64();
        let parameter = |which: usize| f64::from(self.parameters[which][column]);
        let product = |other_row| values(0, row).zip(values(1, other_row)).map(|(a, b)| a * b).sum::<f64>();
        let attend = |Heads { length, width, .. }, meet: fn(usize, usize) -> bool| {
            let (block, mut sum, mut total) = (|row| row % length / BLOCK, 0.0, 0.0);
            for key in (row - row % length..=row).filter(|&key| meet(block(row), block(key))) {
                let weight = (product(key) / (width as f64).sqrt()).exp();
                sum += weight * at(2, key, column);
                total += weight;
            }
            sum / total
        };
        match self.work {
            KernelWork::Linear(_)
            | KernelWork::LinearFewRows(_)
            | KernelWork::LinearFp8(_)
            | KernelWork::LinearInt8(_)
            | KernelWork::LinearSparse(_)
            | KernelWork::Matvec(_) => product(column),
            KernelWork::LinearGelu(_) => gelu(product(column) + parameter(0)),
            KernelWork::Attention(heads) => attend(heads, |_, _| true),
            KernelWork::AttentionSparse(heads) => attend(heads, blocks_meet),
            KernelWork::LayerNorm(Rows { columns, .. }) => {
                let mean = values(0, row).sum::<f64>() / columns as f64;
                let variance = values(0, row).map(|value| (value - mean).powi(2)).sum::<f64>() / columns as f64;
                (at(0, row, column) - mean) / (variance + f64::from(EPSILON)).sqrt() * parameter(0) + parameter(1)
            }
            KernelWork::Gelu(_) => gelu(at(0, row, column)),
            KernelWork::Softmax(_) => at(0, row, column).exp() / values(0, row).map(f64::exp).sum::<f64>(),
            KernelWork::Transpose(_) => at(0, column, row),
            KernelWork::Gather(_) => at(0, self.indices[row] as usize, column),
            KernelWork::CrossEntropy(_) => {
                values(0, column).map(f64::exp).sum::<f64>().ln() - at(0, column, self.indices[column] as usize)
            }
        }
    }
}

/// The inputs, spread as the peers' are, and the output's shape.
fn inputs(work: KernelWork) -> (Vec<Matrix>, [usize; 2]) {
    let unit = |shape| Matrix::normal::<bf16>(shape, 1.0);
    let weights = |n, k: usize| Matrix::normal::<bf16>([n, k], (k as f32).sqrt().recip());
    match work {
        KernelWork::Linear(Product { m, n, k })
        | KernelWork::LinearFewRows(Product { m, n, k })
        | KernelWork::LinearGelu(Product { m, n, k })
        | KernelWork::Matvec(Product { m, n, k }) => (vec![unit([m, k]), weights(n, k)], [m, n]),
        KernelWork::LinearSparse(Product { m, n, k }) => (vec![unit([m, k]), weights(n, k).pruned()], [m, n]),
        KernelWork::LinearFp8(Product { m, n, k }) => {
            ([m, n].map(|rows| Matrix::normal::<e4m3>([rows, k], 1.0)).into(), [m, n])
        }
        KernelWork::LinearInt8(Product { m, n, k }) => {
            ([m, n].map(|rows| Matrix::normal::<i8>([rows, k], 30.0)).into(), [m, n])
        }
        KernelWork::Attention(sizes) | KernelWork::AttentionSparse(sizes) => {
            let shape = [sizes.batch * sizes.heads * sizes.length, sizes.width];
            ([shape; 3].map(unit).into(), shape)
        }
        KernelWork::LayerNorm(Rows { rows, columns })
        | KernelWork::Gelu(Rows { rows, columns })
        | KernelWork::Softmax(Rows { rows, columns })
        | KernelWork::Gather(Rows { rows, columns }) => (vec![unit([rows, columns])], [rows, columns]),
        KernelWork::Transpose(Rows { rows, columns }) => (vec![unit([rows, columns])], [columns, rows]),
        KernelWork::CrossEntropy(Rows { rows, columns }) => (vec![unit([rows, columns])], [1, rows]),
    }
}

/// The indices and their shape.
fn indices(work: KernelWork) -> (Vec<i32>, Vec<usize>) {
    match work {
        // Each row is read once, so that L2 spares the gather none of the traffic that its cost counts.
        KernelWork::Gather(Rows { rows, .. }) => {
            let mut order: Vec<_> = (0..rows as i32).collect();
            order.shuffle(&mut rand::rng());
            (order, vec![rows])
        }
        KernelWork::CrossEntropy(Rows { rows, columns }) => {
            ((0..rows).map(|_| rand::random_range(0..columns as i32)).collect(), vec![rows])
        }
        KernelWork::AttentionSparse(Heads { heads, length, .. }) => {
            let blocks = length.div_ceil(BLOCK);
            let words = blocks.div_ceil(32);
            let word = |index: usize| {
                let meets = |bit: usize| blocks_meet(index / words, index % words * 32 + bit);
                (0..32).fold(0, |word, bit| word | i32::from(meets(bit)) << bit)
            };
            ((0..blocks * words).map(word).collect::<Vec<_>>().repeat(heads), vec![heads, blocks, words])
        }
        _ => (Vec::new(), vec![0]),
    }
}

fn gelu(x: f64) -> f64 {
    0.5 * x * (1.0 + (std::f64::consts::FRAC_2_PI.sqrt() * (x + 0.044_715 * x.powi(3))).tanh())
}
